"""User-facing text for verdicts and graph checks, for the pages and the report."""

from typing import TYPE_CHECKING

from workbench.messages import format_names, pluralize, quote_name
from workbench.review.decision_log import Verdict

if TYPE_CHECKING:
    from workbench.review.checks import GraphCheck, ImpliedIndependenceTest


def format_statement(verdict: Verdict) -> str:
    return verdict.rule.template.format(quote_name(verdict.source), quote_name(verdict.target))


def format_verdict(verdict: Verdict) -> str:
    return format_statement(verdict) + (f" ({verdict.reason})" if verdict.reason else "")


def format_violation(test: ImpliedIndependenceTest) -> str:
    condition = f" given {format_names(test.conditioning_set)}" if test.conditioning_set else ""
    return f"{format_names([test.a, test.b])} stay related{condition}"


def format_graph_check(check: GraphCheck) -> str:
    untestable = f" {check.untestable_count:,} more are not testable with these rows." if check.untestable_count else ""
    return (
        f"The graph says that {pluralize(check.tested_count, 'pair')} are unrelated once their causes are known. "
        f"Allowing for so many tests, the data object to {len(check.violations) or 'none'}.{untestable}"
    )
