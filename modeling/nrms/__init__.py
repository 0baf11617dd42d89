"""NRMS (Wu et al., EMNLP 2019): ranks news from a reader's clicks."""
