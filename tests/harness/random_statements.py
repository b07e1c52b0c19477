"""Random PartiQL statements, decided by a seed. They test and change what `random_items` does.

They keep to what dynoxide parses. That leaves out `EXISTS`, `if_not_exists`, a path as the second operand or
as what is assigned, arithmetic on an element of a list, and several paths after one `REMOVE`.
"""

import re

from .random_items import COMPARATORS, PATHS, Requests

RETURNED = ["ALL OLD", "ALL NEW", "MODIFIED OLD", "MODIFIED NEW"]


def literal(value):
    """`None` if a binary is part of the value, since it has no literal."""
    [(kind, content)] = value.items()
    if kind in ("SS", "NS", "L"):
        parts = [literal(part if kind == "L" else {kind[0]: part}) for part in content]
        return None if None in parts else ("[{}]" if kind == "L" else "<<{}>>").format(", ".join(parts))
    if kind == "M":
        parts = {name: literal(part) for name, part in content.items()}
        members = ", ".join(f"'{name}': {part}" for name, part in parts.items())
        return None if None in parts.values() else f"{{{members}}}"
    return {"S": f"'{content}'", "N": content, "BOOL": str(content).lower(), "NULL": "NULL"}.get(kind)


class Statements(Requests):
    """Writes with the placeholders of expressions, and then makes each a literal or a parameter."""

    def spell(self, path):
        return re.sub(r"[a-z]+", r'"\g<0>"', path) if self.chance(0.2) else path

    def operand(self, kind, besides=None):
        return self.constant(self.value(kind))

    def finish(self, text, **members):
        parameters = []

        def put(placeholder):
            value = self.values[placeholder[0]]
            if (spelled := literal(value)) and self.chance(0.5):
                return spelled
            parameters.append(value)
            return "?"

        members = {"Statement": re.sub(r":v\d+", put, text), "Parameters": parameters} | members
        self.values = {}
        return {name: member for name, member in members.items() if member}

    def test(self):
        if self.chance(0.85):
            return super().test()
        kind = self.pick(["MISSING", "MISSING", "NULL", "STRING", "NUMERIC", "LIST"])
        return f"{self.spell(self.pick(list(PATHS)))} IS {self.pick(['', 'NOT '])}{kind}"

    def action(self, path):
        kind, target, value = PATHS[path], self.spell(path), self.operand(PATHS[path])
        terms = {
            "N": [] if "[" in path else [f"{path} + {value}", f"{path} - {value}"],
            "L": [f"list_append({path}, {value})", f"list_append({value}, {path})"],
            "SS": [f"set_add({path}, {value})", f"set_delete({path}, {value})"],
            "NS": [f"set_add({path}, {value})", f"set_delete({path}, {value})"],
        }
        return (
            f"REMOVE {target}"
            if self.chance(0.25)
            else f"SET {target} = {self.pick([value, *terms.get(kind, [])])}"
        )

    def update(self):
        return " ".join(map(self.action, self.some(PATHS, 3)))

    def where(self, sk=None, tests_more=False):
        tests = [f"{name} = {self.constant(value)}" for name, value in self.key(sk).items()]
        return "WHERE " + " AND ".join(tests + [f"({self.condition()})"] * tests_more)

    def columns(self):
        return self.projection() if self.chance(0.3) else "*"

    def change(self, verb, sk=None, may_return=True, is_alone=False):
        table, where = f'"{self.table}"', self.where(sk, self.chance(0.3))
        members = ", ".join(f"'{name}': {self.constant(value)}" for name, value in self.item(sk).items())
        text = {
            "INSERT": f"INSERT INTO {table} VALUE {{{members}}}",
            "UPDATE": f"UPDATE {table} {self.update()} {where}",
            "DELETE": f"DELETE FROM {table} {where}",
        }[verb]
        if may_return and verb != "INSERT" and self.chance(0.7):
            may_differ = verb == "UPDATE" or (is_alone and self.chance(0.2))
            text += f" RETURNING {self.pick(RETURNED) if may_differ else 'ALL OLD'} *"
        return self.finish(text, ReturnValuesOnConditionCheckFailure=self.pick([None, "ALL_OLD"]))

    def select(self):
        index = self.pick([None, None, "global", "local"])
        partition, sort = {None: ("pk", "sk"), "global": ("g", "r"), "local": ("pk", "r")}[index]
        low, high = map(self.constant, [{"S": "b"}, {"S": "ca2"}] if index else [{"N": "1.5"}, {"N": "2"}])
        one = self.constant({"S": self.pick("ab")})
        on_partition = self.pick([f"{partition} = {one}"] * 3 + [f"{partition} IN ['b', 'a']", None])
        on_sort = [
            f"{sort} {self.pick(COMPARATORS)} {self.pick([low, high])}",
            f"{sort} BETWEEN {low} AND {high}",
            f"({sort} < {low} OR {sort} >= {high})",
            f"begins_with({sort}, {low})" if index else f"{sort} IN [{high}, {low}]",
        ]
        tests = [
            on_partition,
            self.chance(0.6) and self.pick(on_sort),
            self.chance(0.4) and f"({self.condition()})",
        ]
        text = f'SELECT {self.columns()} FROM "{self.table}"' + (f'."{index}"' if index else "")
        if any(tests):
            text += " WHERE " + " AND ".join(filter(None, tests))
        if self.chance(0.4):
            by = [partition, sort] if self.chance(0.5) else [sort]
            text += " ORDER BY " + ", ".join(name + self.pick(["", " ASC", " DESC"]) for name in by)
        return self.finish(text, Limit=self.pick([None, 1, 2]))

    def several(self, verbs, may_return):
        """All reads or all writes, of items that are usually distinct."""
        sort_keys = ["2", "10", None][: self.random.randint(1, 3)]
        if self.chance(0.3):
            select = f'SELECT {{}} FROM "{self.table}" {{}}'
            return [self.finish(select.format(self.columns(), self.where(sk))) for sk in sort_keys]
        return [self.change(self.pick(verbs), sk, may_return) for sk in sort_keys]

    def next(self):
        verbs = ["INSERT", "INSERT", "UPDATE", "UPDATE", "UPDATE", "DELETE"]
        [(operation, make)] = self.random.choices(
            [
                ("ExecuteStatement", lambda: self.change(self.pick(verbs), is_alone=True)),
                ("ExecuteStatement", self.select),
                ("BatchExecuteStatement", lambda: {"Statements": self.several(verbs, True)}),
                (
                    "ExecuteTransaction",
                    lambda: {"TransactStatements": self.several(verbs, False)},
                ),
            ],
            weights=[5, 4, 1, 1],
        )
        return operation, make()
