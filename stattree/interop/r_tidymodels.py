"""The tree inside a parsnip fit or a workflow, made to read the columns that it was given."""

from dataclasses import replace

from stattree.data.files.r_files import RObject
from stattree.data.formulas.syntax import Column
from stattree.errors import ModelError
from stattree.interop import r_call
from stattree.interop.r_call import Workspace
from stattree.interop.r_design import Preprocessing
from stattree.interop.r_fit import to_tree, variables_of, with_provenance
from stattree.interop.r_recipes import through_recipe
from stattree.tree.model import Tree

_OUTCOME = "..y"


def parsnip_tree(model: RObject, workspace: Workspace) -> Tree:
    return with_provenance(to_tree(model.get("fit"), {}), wrapper="parsnip")


def workflow_tree(workflow: RObject, workspace: Workspace) -> Tree:
    if workflow.get("post").get("actions").value:
        raise ModelError(
            "The workflow adjusts its predictions with a tailor, which cannot be repeated. "
            "Save it without, by remove_tailor()."
        )
    before = workflow.get("pre")
    mold = before.get("mold")
    blueprint, fit = mold.get("blueprint"), workflow.get("fit").get("fit").get("fit")
    tree = to_tree(fit, {}, fitted=r_call.table(mold.get("predictors")))
    types = blueprint.get("ptypes")
    if "recipe_blueprint" in blueprint.classes:
        is_strict = list(blueprint.get("allow_novel_levels").value) != [1]
        tree = through_recipe(tree, blueprint.get("recipe"), _OUTCOME, is_strict=is_strict)
    else:
        made = Preprocessing({_OUTCOME: Column(types.get("outcomes").names[0])})
        if "formula_blueprint" in blueprint.classes:
            terms = blueprint.get("terms")
            made.add_variables(variables_of(terms.get("predictors")))
            made.columns[_OUTCOME], *_ = variables_of(terms.get("outcomes")).values()
            if (coding := blueprint.get("indicators").strings) != ["none"]:
                raise ModelError(
                    f"The workflow codes its factors with indicators = {coding[0]!r}, which cannot "
                    "be repeated. Use step_dummy() in a recipe."
                )
        tree = made.applied(tree, types.get("predictors"))
    weights = before.get("actions").get("case_weights").get("col")
    if weights.value and isinstance(column := r_call.variable(weights.value[-1]), Column):
        tree = with_provenance(replace(tree, weights=column.name), weights=column)
    # The table beside the fit is the preprocessed one, which the tree no longer reads.
    return with_provenance(tree, wrapper="workflows", data=None)
