"""NRMS's whole workflow: reading click logs, checking and preparing them, and scoring rankings."""
