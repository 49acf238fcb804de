"""The plain-text report of a link probes project."""

from workbench.lifting.assumptions import ASSUMPTION_ANSWER_LABELS, LIFTING_ASSUMPTIONS, PROBE_SELECTION_LABELS
from workbench.lifting.study import ProbeStudy, describe_direction_mode, describe_lifting_verdict
from workbench.messages import format_percent, pluralize
from workbench.project.probes.results import ProbesAnalysis
from workbench.project.probes.state import ProbesProject


def build_probes_report(project: ProbesProject, analysis: ProbesAnalysis) -> str:
    """Return the report: the conclusion, the held-out log losses, and the answers to the assumption checklist."""
    study, origins = analysis.study, project.setup.origins
    answers = {key: ASSUMPTION_ANSWER_LABELS[answer] for key, answer in project.checklist.items()}
    lines = [
        f"Link probes: {project.name}",
        "",
        describe_lifting_verdict(study),
        summarize_study(study),
        describe_direction_mode(study),
        *(f"{table.capitalize()}: {item.file_name}, SHA-256 {item.sha256}" for table, item in origins.items()),
        "",
        "Log loss on probes that were held back (lower is better)",
        *(f"- {method}: {loss:.3f}" for method, loss in study.check.comparison["log_loss"].items()),
        "",
        "Assumptions, which the data cannot confirm",
        *(
            f"- {item.name}. {item.statement} [{answers.get(key, 'Not answered')}]"
            for key, item in LIFTING_ASSUMPTIONS.items()
        ),
        f"- How the probes were chosen. [{PROBE_SELECTION_LABELS.get(project.selection or '', 'Not answered')}]",
        f"- {describe_shared_nodes(study)}",
        "",
        "Notes",
        *(f"- {notice}" for notice in analysis.notices),
        "- Method after Cotta, Bevilacqua, Ahmed and Ribeiro, Causal lifting and link prediction (2023).",
    ]
    return "\n".join(lines) + "\n"


def summarize_study(study: ProbeStudy) -> str:
    network, probes = study.network, study.probes
    return (
        f"{pluralize(len(network), 'node')} and {pluralize(len(network.neighbours) // 2, 'linked pair')}. "
        f"Of {pluralize(len(probes), 'probe')}, {format_percent(probes.outcomes.mean())} formed a link."
    )


def describe_shared_nodes(study: ProbeStudy) -> str:
    probes = pluralize(len(study.probes), "probe")
    return f"{study.overlapping_probe_count:,} of {probes} share a node with another probe."
