"""The supported network types."""

from typing import Literal, get_args

NetworkKind = Literal["undirected", "directed", "bipartite"]
NETWORK_KINDS: tuple[NetworkKind, ...] = get_args(NetworkKind)
