"""What `crosscheck` returns, and its report."""

from dataclasses import dataclass, field

import pandas as pd

from stattree.analysis.crosscheck.files import CheckedFile
from stattree.analysis.crosscheck.findings import Check, Findings, Places
from stattree.analysis.segments.result import Segments
from stattree.analysis.wording import Scale
from stattree.messages import say, say_count, sentences, worded
from stattree.report.document import (
    Block,
    Bullets,
    Callout,
    Code,
    Document,
    Facts,
    Heading,
    Table,
    TableColumn,
)
from stattree.report.result import Result
from stattree.tree.model import Tree
from stattree.tree.privacy import identifier_warnings, private_nodes


@dataclass(frozen=True, eq=False)
class Crosscheck(Result):
    """The verdict on an analysis and its data. docs/crosscheck.md describes each field."""

    agrees: bool
    cause: str | None
    """The likely cause of a mismatch. If all agrees, what explains a harmless difference."""
    explanation: str
    first_node: int | None
    """The first node that differs, in the order of printing."""
    nodes: pd.DataFrame
    """Each node or rule, with its figures as given and as recomputed."""
    faults: tuple[str, ...]
    """Faults in the analysis itself. They do not change `agrees`."""
    fault_names: tuple[str, ...]
    notes: tuple[str, ...]
    rows: Places | None
    """The positions in the data, from 0, of the rows that the model was fitted on."""
    left_out_is_random: bool | None
    tests: Segments | None
    holdout: Segments | None
    """The tree's tests on the rows that were left out."""
    test: str | None
    """The test that a significance table used."""
    tree: Tree | None
    refit: Tree | None
    files: tuple[CheckedFile, ...]
    versions: dict[str, str]
    _checks: tuple[Check, ...] = field(default=())
    _judged: tuple[str, ...] = field(default=())

    @classmethod
    def of(
        cls, found: Findings, files: list[CheckedFile], versions: dict[str, str]
    ) -> "Crosscheck":
        causes = found.excuses if found.agrees else found.causes[:1]
        recodings = [] if found.agrees else [e for e in found.excuses if e.name == "recoded"]
        texts = [cause.explanation for cause in (*causes, *recodings)]
        return cls(
            agrees=found.agrees,
            cause=causes[0].name if causes else None,
            explanation=sentences([found.rows_used if found.agrees else "", *texts]),
            first_node=found.first_node,
            nodes=found.nodes,
            faults=tuple(found.faults.values()),
            fault_names=tuple(found.faults),
            notes=tuple(found.notes),
            rows=found.rows,
            left_out_is_random=found.left_out_is_random,
            tests=found.tests,
            holdout=found.holdout,
            test=found.test,
            tree=found.tree,
            refit=found.refit,
            files=tuple(files),
            versions=versions,
            _checks=tuple(found.checks),
            _judged=tuple(dict.fromkeys([*found.judged, *found.faults])),
        )

    @property
    def table(self) -> pd.DataFrame:
        """A row a check: `check`, `model`, `recomputed`, `agrees` (or missing), `note`."""
        rows = [list(map(worded, vars(check).values())) for check in self._checks]
        table = pd.DataFrame(rows, columns=["check", "model", "recomputed", "agrees", "note"])
        return table.astype({"agrees": "boolean"})

    def document(self) -> Document:
        blocks: list[Block] = [self._verdict()]
        if self.faults:
            blocks += [Heading(say("Faults in the analysis")), Bullets(self.faults)]
        blocks += [Heading(say("Checks")), *self._check_blocks()]
        if self.tree is None:
            blocks += [Heading(say("The table, recomputed")), self._rule_table()]
        if self.notes:
            blocks += [Heading(say("Also worth knowing")), Bullets(self.notes)]
        blocks += [*self._holdout_table(), Heading(say("What was checked")), self._record()]
        appendix: list[Block] = []
        if self.tree is not None:
            hidden = identifier_warnings(self.tree)
            model = Bullets(hidden) if hidden else Code(f"{self.tree.call}\n\n{self.tree}".strip())
            appendix += [
                Heading(say("The model")),
                model,
            ]
            if len(self.nodes):
                appendix.append(
                    Table(self.nodes, caption=say("Each node, recounted"), name=say("Nodes"))
                )
        return Document(say("Cross-check"), blocks, appendix)

    def _verdict(self) -> Callout:
        is_table = self.tree is None
        if self.agrees:
            lead = (
                say("The table agrees with the data.")
                if is_table
                else say("The model agrees with the data.")
            )
            count = len(self.faults)
            but = say_count(
                "But the analysis has {count:,} fault.",
                "But the analysis has {count:,} faults.",
                count,
            )
            text = sentences([lead, but if count else "", self.explanation])
            return Callout(text, "warning" if count else "note")
        if self.cause == "rows not recorded":
            leads = [say("The model cannot be checked against this data.")]
        elif is_table:
            leads = [say("The table does not agree with the data.")]
        else:
            leads = [
                say("The model does not agree with the data."),
                say("Likely cause: {cause}.", cause=_cause_titles()[self.cause or "unknown"]),
            ]
        where = say("Node {node} is the first that differs.", node=self.first_node)
        return Callout(
            sentences([*leads, self.explanation, where if self.first_node else ""]), "warning"
        )

    def _check_blocks(self) -> list[Block]:
        words = {True: say("agrees"), False: "differs", None: say("not checked")}
        table = self.table.assign(result=[words[check.agrees] for check in self._checks])
        titles = _fault_titles()
        judged = pd.DataFrame(
            {
                "check": [titles[name] for name in self._judged],
                "result": [
                    say("found") if n in self.fault_names else say("none") for n in self._judged
                ],
            }
        )
        columns = [
            TableColumn("check", say("Check")),
            TableColumn("model", say("Given")),
            TableColumn("recomputed", say("From the data")),
            TableColumn("result", say("Result"), "verdict"),
        ]
        notes = [
            say("{check}: {note}", check=check.check, note=check.note)
            for check in self._checks
            if check.note and check.note not in self.explanation
        ]
        blocks: list[Block] = [
            Table(table, columns, name=say("Checks")),
            *([Bullets(notes)] if notes else []),
        ]
        if len(judged):
            columns = [
                TableColumn("check", say("Fault looked for")),
                TableColumn("result", say("Result")),
            ]
            blocks.append(Table(judged, columns, name=say("Faults")))
        return blocks

    def _rule_table(self) -> Table:
        table, columns = self.nodes.copy(), [TableColumn("rule", say("Segment"), "rule")]
        for key in self.nodes.columns:
            if f"{key}_recomputed" in table:
                table[key] = [
                    say("{given} (should be {value:.6g})", given=given, value=value)
                    if key in differs.split(", ")
                    else given
                    for given, value, differs in table[
                        [key, f"{key}_recomputed", "differs"]
                    ].to_numpy()
                ]
                columns.append(TableColumn(key))
        columns += [
            TableColumn("p_adjusted", say("p, allowing for the search"), "p", floor="p_floor"),
            TableColumn("verdict", say("Verdict"), "verdict"),
        ]
        return Table(table, columns, name=say("Segments"))

    def _holdout_table(self) -> list[Block]:
        if self.holdout is None or self.tree is None or private_nodes(self.tree):
            return []
        table = self.holdout.table
        table = table[table["leaf"]]
        table = table.assign(
            rule=[worded(self.holdout.short_rules[node]) for node in table["node"]]
        )
        scale = Scale(self.holdout.outcome, float(self.holdout.table["estimate"].iloc[0]))
        columns = [
            TableColumn("rule", say("Leaf"), "rule"),
            TableColumn("n", say("Rows"), "count"),
            scale.column("train_estimate", say("{measure}, as fitted", measure=scale.header)),
            scale.column("estimate", say("{measure}, left out", measure=scale.header)),
            TableColumn("p_adjusted", say("Adjusted p"), "p"),
            TableColumn("verdict", say("Verdict"), "verdict"),
        ]
        caption = say("Each leaf against the rest, on the rows that were left out")
        return [Table(table, columns, caption, name=say("Holdout"), brief=False)]

    def _record(self) -> Facts:
        facts: list[tuple[str, object]] = []
        for file in self.files:
            role = (
                say("Data") if file.role == "data" else say("Model") if self.tree else say("Table")
            )
            facts.append((role, file.name or say("given in memory")))
            facts.append((say("SHA-256"), file.sha256))
        if version := self.versions.get("R"):
            facts.append((say("Saved by"), f"R {version}"))
        own = ", ".join(
            f"{name} {version}" for name, version in self.versions.items() if name != "R"
        )
        return Facts([*facts, (say("Checked by"), own)])


def _cause_titles() -> dict[str, str]:
    return {
        "other rows": say("other rows"),
        "changed outcome": say("changed outcome"),
        "changed column": say("changed column"),
        "level order": say("level order"),
        "weights": say("weights"),
        "edited model": say("edited model"),
        "other folds": say("other folds"),
        "unknown": say("unknown"),
    }


def _fault_titles() -> dict[str, str]:
    return {
        "identifier": say("A split on an identifier"),
        "leak": say("A predictor that gives the outcome away"),
        "copied rows": say("Copied rows"),
        "no better than the root": say("A tree that cross-validates no better than its root"),
        "transposed loss": say("Cross-validation with the loss transposed"),
        "search": say("Findings that the search alone explains"),
    }
