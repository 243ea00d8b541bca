"""Make the properties of a CREATE its own arguments. Only the statistics that declare a table stay properties.

CREATE TEMPORARY TABLE t PARTITIONED BY (a)      ->      Create(temporary=True, partitioned_by=[a])
"""

from sqlglot import exp

from sqlmr.grammar import nodes
from sqlmr.grammar.queries import select_all


def gather_properties(create: exp.Create) -> exp.Expr:
    listed, others = create.args.get("properties"), []
    for each in listed.expressions if listed else []:
        match each:
            case exp.TemporaryProperty():
                create.set("temporary", True)
            case exp.PartitionedByProperty():
                create.set("partitioned_by", each.this.expressions)
            case exp.SortKeyProperty():
                create.set("order", each.this)
            case exp.WithDataProperty():
                if each.args.get("no") and create.expression:
                    create.set("expression", select_all(exp.Subquery(this=create.expression)))
                    create.expression.set("limit", exp.Limit(expression=exp.Literal.number(0)))
            case nodes.Files():
                create.set("loaded_from", each)
            case _:
                others.append(each)
    create.set("properties", exp.Properties(expressions=others) if others else None)
    return create
