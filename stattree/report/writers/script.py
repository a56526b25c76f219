"""The R script that a document holds, as a file of its own."""

from stattree.errors import StattreeError
from stattree.report.document import Code
from stattree.report.job import Job


def write(job: Job) -> bytes:
    for block in job.document:
        if isinstance(block, Code) and block.language == "r":
            return block.text.encode(errors="replace")
    raise StattreeError(f"Cannot write {job.path}: this report has no R script.")
