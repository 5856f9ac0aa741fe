"""fastml's benchmarks: one list of workloads (`workloads`) that feeds the asv suite (`suite`) and the race (`race`).

asv imports every module here, in an environment without the peers, so peers and fastml are imported where they are
used and never at the top of a file.
"""
