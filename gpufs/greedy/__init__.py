"""Greedy selection: mRMR, JMI and CMIM."""
