"""Tests loading knowledge into a search server, the server's failures, and credentials."""

import base64
import logging
import sqlite3

import pytest
import trustme

from knowledge.address import Address
from knowledge.elastic import ElasticStore
from knowledge.embedded import EmbeddedStore
from knowledge.entries import Entry
from knowledge.errors import KnowledgeError, StoreUnavailableError
from knowledge.open import check_store
from knowledge.publish import publish
from tests.knowledge.stand_in import stand_in
from workflows.cluster.ports import free_port

OLD, NEW = [Entry("wool", "old")], [Entry("wool", "new"), Entry("silk", "new")]


def wool(store):
    return store.lookup(["wool"])["wool"][0].text


def indexes(connection):
    return set(connection.request("GET", f"/{connection.address.alias}-*/_alias"))


def test_the_alias_moves_only_when_the_new_index_is_whole(connection, embed):
    first, seen = publish(embed(OLD), connection), []
    second = publish(embed(NEW), connection, lambda _: seen.append(wool(ElasticStore(connection))))
    assert (seen, wool(ElasticStore(connection))) == (["old"], "new")
    assert wool(first) == "old"  # A job that is running keeps its index.
    third = publish(embed(NEW), connection)
    assert indexes(connection) == {second.index, third.index}
    with pytest.raises(StoreUnavailableError, match="cannot be read"):
        wool(first)


def test_an_interrupted_load_leaves_the_old_index_answering(connection, embed):
    def interrupt(_):
        raise KeyboardInterrupt

    first = publish(embed(OLD), connection)
    with pytest.raises(KeyboardInterrupt):
        publish(embed(NEW), connection, interrupt)
    assert (wool(ElasticStore(connection)), indexes(connection)) == ("old", {first.index})


def test_someone_elses_index_is_left_alone(connection, embed):
    with pytest.raises(KnowledgeError, match="copydesk index DUMP"):
        ElasticStore(connection)
    connection.request("PUT", f"/{connection.address.alias}", {})
    with pytest.raises(KnowledgeError, match="something other than"):
        publish(embed(OLD), connection)


def test_a_newer_format_is_refused(connection, embed):
    embedded = embed(OLD)
    connection.request(
        "PUT", f"/{publish(embedded, connection).index}/_mapping", {"_meta": {"copydesk": {"format": 99}}}
    )
    sqlite3.connect(embedded.path).execute("PRAGMA user_version = 99").connection.close()
    for reopen in (lambda: ElasticStore(connection), lambda: EmbeddedStore(embedded.path)):
        with pytest.raises(KnowledgeError, match=r"format 99.*Upgrade"):
            reopen()


def test_items_that_fail_for_now_are_sent_again(elasticsearch, connect, embed):
    elasticsearch.item_statuses = {"wool": [429, 503]}
    assert wool(publish(embed(NEW), connect(elasticsearch.url))) == "new"
    assert sum(b'"silk"' in body for *_, body in elasticsearch.requests) == 1


@pytest.mark.parametrize("statuses", [[400], [429] * 3])
def test_items_that_keep_failing_are_reported_and_nothing_is_switched(elasticsearch, connect, embed, statuses):
    connection = connect(elasticsearch.url)
    publish(embed(OLD), connection)
    elasticsearch.item_statuses = {"silk": statuses}
    with pytest.raises(StoreUnavailableError, match=r"rejected 1 document.*'silk'"):
        publish(embed(NEW), connection)
    assert wool(ElasticStore(connection)) == "old"


def test_retries_are_bounded_and_a_failed_shard_is_not_a_miss(elasticsearch, connect, embed):
    store = publish(embed(OLD), connect(elasticsearch.url))
    elasticsearch.statuses, elasticsearch.shard_failures = [503, 429], 2
    assert wool(store) == "old"
    elasticsearch.shard_failures = 3
    with pytest.raises(StoreUnavailableError, match="no_shard_available"):
        wool(store)
    elasticsearch.statuses = [503] * 9
    with pytest.raises(StoreUnavailableError, match="3 attempt"):
        wool(store)
    assert len(elasticsearch.statuses) == 6


def test_a_server_that_is_down_is_named(connect):
    with pytest.raises(StoreUnavailableError, match=r"127\.0\.0\.1:\d+ did not answer.*refused"):
        ElasticStore(connect(f"http://127.0.0.1:{free_port()}"))


def test_elasticsearch_gets_its_official_client(elasticsearch, connect, embed):
    publish(embed(OLD), connect(elasticsearch.url))
    assert all(headers["user-agent"].startswith("elasticsearch-py/") for _, _, headers, _ in elasticsearch.requests[1:])


@pytest.mark.parametrize("way", ["url", "variables", "api key"])
def test_credentials_are_sent_and_never_shown(elasticsearch, connect, embed, monkeypatch, caplog, way):
    caplog.set_level(logging.DEBUG)
    url, basic = elasticsearch.url, base64.b64encode(b"me:s3cr@t").decode()
    elasticsearch.authorization = "ApiKey s3cr" if way == "api key" else f"Basic {basic}"
    with pytest.raises(KnowledgeError, match="refused the credentials") as refusal:
        ElasticStore(connect(url.replace("//", "//me:s3cr-wrong@")))
    if way == "url":
        url = url.replace("//", "//me:s3cr%40t@")
    elif way == "variables":
        monkeypatch.setenv("COPYDESK_ES_USER", "me")
        monkeypatch.setenv("COPYDESK_ES_PASSWORD", "s3cr@t")
    else:
        monkeypatch.setenv("COPYDESK_ES_API_KEY", "s3cr")
    store = publish(embed(OLD), connect(url))
    shown = f"{store.address} {store.address!r} {refusal.value} {caplog.text}"
    assert (wool(store), "s3cr" in shown, basic in shown) == ("old", False, False)


def test_tls_is_checked_against_the_ca_file(connect, embed, tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with stand_in(authority.issue_cert("127.0.0.1")) as server:
        with pytest.raises(KnowledgeError, match="COPYDESK_ES_CA_FILE"):
            ElasticStore(connect(server.url))
        monkeypatch.setenv("COPYDESK_ES_CA_FILE", str(tmp_path / "ca.pem"))
        assert wool(publish(embed(OLD), connect(server.url))) == "old"


@pytest.mark.parametrize(
    "url", ["host:9200", "http://me:s3cr/t@host", "http://host/UPPER", "http://host/a,b", "http://host?s3cr"]
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(KnowledgeError, match="not valid") as refusal:
        Address.parse(url)
    assert "s3cr" not in str(refusal.value)


def test_serverless_is_loaded_without_tuning(elasticsearch, connect, embed):
    elasticsearch.is_serverless = True
    assert wool(publish(embed(NEW), connect(elasticsearch.url))) == "new"


def test_a_key_for_the_alias_alone_fails_the_check(elasticsearch, connect, embed):
    connection = connect(elasticsearch.url)
    publish(embed(NEW), connection)
    elasticsearch.only_name = connection.address.alias
    with pytest.raises(KnowledgeError, match=rf"indexes {elasticsearch.only_name}\*.*view_index_metadata"):
        check_store(connection.address, connection.retries)
