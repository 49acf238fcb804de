"""The commands that analyze a table: inspect and test."""

from argparse import Namespace
from dataclasses import asdict

import workbench as wb
from workbench.cli import inputs, terminal
from workbench.data.screening import find_exclusion_reasons
from workbench.data.settings import get_column_kind
from workbench.data.summary import summarize_column
from workbench.data.timeseries.lags import describe_inferred_timeline, infer_timeline
from workbench.messages import pluralize
from workbench.project import results


def run_inspect_command(args: Namespace) -> None:
    if inputs.detect_input_kind(args) == "project":
        dataset = results.get_dataset(wb.open_project(args.data).state.source)
        frame, notices, included_names = dataset.filtered_frame, list(map(str, dataset.notices)), set(dataset.frame)
    else:
        table = inputs.load_input_table(args)
        frame, notices = table.frame, list(map(str, table.notices))
        included_names = set(frame) - set(find_exclusion_reasons(frame))
        if timeline := infer_timeline(frame):
            notices.append(f"{describe_inferred_timeline(timeline)} If this is a series, say so with --time or --lags.")
    records, rows = [], [["Column", "Kind", "Used", "Blank", "Values"]]
    for name, column in frame.items():
        kind, is_used, summary = get_column_kind(column), name in included_names, summarize_column(column)
        missing_count, values = summary.missing_count, summary.values
        records.append({"name": name, "kind": kind, "used": is_used, "blanks": missing_count, "values": values})
        rows.append([str(name), kind, "yes" if is_used else "no", str(missing_count), str(values)])
    heading = f"{pluralize(len(frame), 'row')}, {pluralize(len(records), 'column')}"
    lines = [heading, *terminal.align_columns(rows), *notices]
    terminal.print_result(args, {"rows": len(frame), "columns": records, "notices": notices}, lines)


def run_test_command(args: Namespace) -> None:
    table = inputs.load_input_table(args)
    frame, test_arguments = table.frame, (args.x, args.y, args.given)
    if timeline := inputs.parse_timeline(args):
        frame = wb.lagged(frame, timeline).frame
    test_results = {"pooled": wb.independence_test(frame, *test_arguments, robust=None if args.block else args.robust)}
    if args.block:
        test_results["within_groups"] = wb.independence_test(frame, *test_arguments, args.block, args.robust)
    terminal.queue_notices(args, table.notices)
    titles = {"pooled": "All rows together", "within_groups": f"Within each {args.block}"}
    lines = [
        f"{titles[key]}: p = {result.p_value:.3g} (statistic {result.statistic:.4g}, df {result.df}, "
        f"{pluralize(result.rows, 'row')})" + ", approximate because a given number was binned" * result.is_approximate
        if result.is_testable
        else f"{titles[key]}: {result.reason}"
        for key, result in test_results.items()
    ]
    terminal.print_result(args, {key: asdict(result) for key, result in test_results.items()}, lines)
