"""Projects of linked tables: stored state, edits and derived results."""

from workbench.project.linked.state import load_linked_project

__all__ = ["load_linked_project"]
