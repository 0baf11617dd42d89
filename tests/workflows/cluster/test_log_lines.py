import io
import json

from workflows.cluster.log_lines import WholeLines

LINE = json.dumps({"time": "2026-01-05T09:30:00", "route": "/v1/users/{user}", "status": 200})
NOISE = "[I 1 1] logging.cc:305: Set ray log level from environment variable RAY_BACKEND_LOG_LEVEL to 3"
OTHER = json.dumps({"time": "2026-01-05T09:30:01", "status": 503})


def test_a_line_that_is_cut_anywhere_comes_out_whole():
    for at in range(1, len(LINE) + 1):
        stream = WholeLines(written := io.StringIO())
        for text in (LINE[:at], OTHER, "A notice of Ray's.", NOISE, LINE[at:]):
            print(text, file=stream)
        assert sorted(written.getvalue().splitlines()) == ["A notice of Ray's.", LINE, OTHER]
