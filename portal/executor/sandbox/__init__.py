"""Runs a command where it can reach nothing of Rota's or of another team's. It needs no root.

bubblewrap gives the command its own files (`mounts.py`) and processes. Landlock closes ports to it,
and a seccomp filter takes away the system calls that would get round those. `sandboxes.py` puts
them together.
"""
