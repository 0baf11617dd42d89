import pytest

from modeling.bundle import Bundle
from tests.encoders import small_pretrained
from tests.serve.replicas import Clock
from tests.sites import HOUR, dated_articles, write_table
from tests.support import TOPICS
from workflows.files.context import ReadContext
from workflows.news.day_zero import write_untrained
from workflows.news.readers.articles import open_articles
from workflows.news.spec import NRMS
from workflows.stages.bundling import write_config
from workflows.stages.config import Override
from workflows.stages.inputs import Resources
from workflows.storage import Location


@pytest.fixture(autouse=True)
def patient_lookups(monkeypatch):
    """Keeps a pause of a busy machine from passing for a slow database. Tests of faults set their own limit."""
    monkeypatch.setattr("serve.db.lookups._WAIT_S", 10)


@pytest.fixture(scope="session")
def day_zero_bundle(shared, encoder):
    """Holds a model of the demo's articles alone, which were published over the 35 days before the clock starts."""

    def write(folder):
        articles = dated_articles(len(TOPICS), Clock().now - 35 * 24 * HOUR, 35 * 24 * HOUR / len(TOPICS))
        table = open_articles(str(write_table(folder / "articles.csv", articles)), ReadContext())
        draft = NRMS.resolve(
            "pretrained", [Override(key, value, "test") for key, value in small_pretrained(encoder).items()]
        )
        (folder / "bundle").mkdir()
        config = write_untrained(folder / "bundle", draft, table, Resources(Location.parse(folder)))
        write_config(folder / "bundle", "pretrained", config)
        Bundle.seal(folder / "bundle", "nrms")

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COPYDESK_HOME", str(shared("day_zero_home", lambda _: None)))
        return shared("day_zero", write) / "bundle"
