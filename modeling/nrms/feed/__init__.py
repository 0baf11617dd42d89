"""The feed: candidates from several sources, and a second stage that weighs NRMS's score with live counts."""
