"""Link probes projects: stored state, edits and derived results."""

from workbench.project.probes.state import load_probes_project

__all__ = ["load_probes_project"]
