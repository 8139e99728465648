"""Outgoing connections: the address guard, redirects, certificates and proxies."""
