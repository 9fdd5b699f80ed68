"""`surefoot letter`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from surefoot.choices import Kind
from surefoot.errors import InputError
from surefoot_service.cli import common
from surefoot_service.cli.screen import Screen

_Source = Annotated[str, Argument(metavar="POINTS_OR_AUDIT", help="A table of applicants, or an audit's folder.")]
_Id = Annotated[str | None, Option("--id", metavar="ID", help="Write to this applicant only.")]
_Kind = Annotated[Kind, Option(help="For a table: a semifactual says how far things could go with the same decision.")]
_Out = Annotated[Path | None, Option(metavar="DIR", help="Write DIR/ID.txt and DIR/ID.html, and print a table.")]
_Html = Annotated[bool, Option("--html", help="Print one applicant's notice as a page.")]
_Template = Annotated[
    list[Path] | None, Option(metavar="FILE", help="A Jinja template: *.html for the page, any other for the text.")
]


def letter(
    model: common.ModelArgument,
    source: _Source,
    shared: common.OnRows,
    near: common.Like,
    name: _Id = None,
    delta: common.DeltaOption = None,
    kind: _Kind = "counterfactual",
    out: _Out = None,
    html: _Html = False,
    template: _Template = None,
) -> None:
    """Write each applicant a notice: the decision, its reasons (with --like), what to do, and what must stay."""
    from surefoot.jobs.audit.stored_plan import recall_plan
    from surefoot.jobs.notice import Notice
    from surefoot_service.cli.notices import Chosen, Desk
    from surefoot_service.cli.row_inputs import RowInput
    from surefoot_service.cli.rows import run_rows

    desk = Desk(out, html, shared.as_json, template or ())
    inputs = Chosen(source, None, shared.encoding, needs_delta=delta is None, name=name, alone=desk.prints_page)
    narrowing = near.for_job() if kind == "counterfactual" else {}
    if Path(source).is_dir():
        if delta is not None or shared.target or kind != "counterfactual" or shared.noise != "all":
            raise InputError("An audit has its own --delta, --target, --kind and --noise. Leave them out.", "delta")
        if shared.certificates or near.within is not None or near.max_changes is not None:
            raise InputError("An audit has its plans: leave out --certificates, --within and --max-changes.", "source")
        loaded = common.load_model(model, shared.features, shared.target_range)
        stated, person, plan, noise = recall_plan(loaded, Path(source), name, shared.timeout, bool(shared.features))
        if plan.status != "found":
            Screen().note(f"There is no notice, as there is no proved plan: {plan.reason}.")
            common.finish([common.STATUSES[plan.status]])
        kind, narrowing, target = plan.kind, {}, plan.target if plan.kind == "counterfactual" else None
        shared = replace(shared, features=stated.features, noise=noise, target=target)  # type: ignore[arg-type]
        inputs = replace(inputs, given=RowInput(plan.id, source, {"id": plan.id, "point": person, "plan": plan}))
    job = Notice(kind=kind, delta=delta or 0.0, **narrowing, **shared.for_job())
    run_rows(job, [model], inputs, shared, like=near.like, view=desk.deliver)
