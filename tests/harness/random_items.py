"""Random requests about items, decided by a seed. Most are valid, and some break one rule."""

import random

NUMBERS = ["0", "1", "2", "-1", "10", "1.50", "-0.25", "1e2", "0.1", "9" * 38, "1E-130", "9.9e125"]
STRINGS = ["", "a", "ab", "b", "abc", "é", "😀", "S", "10"]
BINARIES = [b"", b"\0", b"\0\1", b"\xff", b"ab"]
SCALARS = {"S": STRINGS, "N": NUMBERS, "B": BINARIES}
TYPES = ["S", "N", "B", "BOOL", "NULL", "SS", "NS", "BS", "L", "M"]
# The type that each attribute usually has. `g` and `r` are the keys of indexes, and always have theirs.
ATTRIBUTES = {"s": "S", "n": "N", "b": "B", "t": "BOOL", "ss": "SS", "ns": "NS", "l": "L", "m": "M"}
PATHS = ATTRIBUTES | {"m.s": "S", "m.n": "N", "m.l": "L", "m.m.n": "N", "l[0]": "N", "l[1]": "S", "l[4]": "N"}
COMPARATORS = ["=", "<>", "<", "<=", ">", ">="]


class Requests:
    """For a table with the key `pk`, `sk`, and the indexes `global` on `g`, `r` and `local` on `pk`, `r`."""

    def __init__(self, seed, table):
        self.random, self.table = random.Random(seed), table
        self.pick = self.random.choice
        self.names, self.values = {}, {}

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, choices, most, least=1):
        return self.random.sample(list(choices), self.random.randint(least, most))

    def value(self, kind, depth=0):
        """Now and then it is of another type."""
        kind = self.pick(TYPES if depth < 2 else TYPES[:-2]) if self.chance(0.08) else kind
        if kind in SCALARS:
            return {kind: self.pick(SCALARS[kind][: self.pick([5, None])])}
        if kind == "L":
            return {"L": [self.value(kind, depth + 1) for kind in "NSN"[: self.random.randint(0, 3)]]}
        if kind == "M":
            names = self.some("snlm" if depth < 1 else "sn", 4 if depth < 1 else 2)
            return {"M": {name: self.value(ATTRIBUTES[name], depth + 1) for name in names}}
        if kind in ("BOOL", "NULL"):
            return {kind: kind == "NULL" or self.chance(0.5)}
        return {kind: self.some(SCALARS[kind[0]][:5], 3)}

    def key(self, sk=None):
        return {"pk": {"S": self.pick("ab")}, "sk": {"N": sk or self.pick(["-1", "2", "10", "1.5"])}}

    def item(self, sk=None):
        key = self.key(sk)
        item = {name: self.value(ATTRIBUTES[name]) for name in self.some(ATTRIBUTES, 8, least=5)}
        # Index keys are distinct, since the order of equal ones is not specified.
        rank = f"{self.pick('abc')}{key['pk']['S']}{key['sk']['N']}"
        indexed = {"g": {"S": self.pick("ab")}, "r": {"S": rank}}
        return key | item | {name: value for name, value in indexed.items() if self.chance(0.8)}

    def constant(self, value):
        name = f":v{len(self.values)}"
        self.values[name] = value
        return name

    def spell(self, path):
        """Sometimes with a placeholder for its first letter."""
        if path[1:2].isalpha() or self.chance(0.8):
            return path
        self.names[f"#{path[0]}"] = path[0]
        return f"#{path}"

    def operand(self, kind, besides=None):
        paths = [path for path in PATHS if PATHS[path] == kind and path != besides]
        return self.spell(self.pick(paths)) if paths and self.chance(0.2) else self.constant(self.value(kind))

    def test(self):
        path = self.pick(list(PATHS))
        kind, subject = PATHS[path], self.spell(path)
        ordered = kind if kind in SCALARS else "N"
        return self.pick(
            [
                lambda: f"{subject} {self.pick(COMPARATORS[:2])} {self.operand(kind, path)}",
                lambda: f"{subject} {self.pick(COMPARATORS)} {self.operand(ordered, path)}",
                lambda: f"{subject} BETWEEN {self.constant({'N': '0'})} AND {self.operand('N', path)}",
                lambda: f"{subject} IN ({self.operand(kind, path)}, {self.operand(kind, path)})",
                lambda: f"{self.pick(['attribute_exists', 'attribute_not_exists'])}({subject})",
                lambda: f"attribute_type({subject}, {self.constant({'S': self.pick([kind, 'S'])})})",
                lambda: f"begins_with({subject}, {self.operand('B' if kind == 'B' else 'S', path)})",
                lambda: f"contains({subject}, {self.operand(kind[0] if kind[0] in 'SN' else 'N', path)})",
                lambda: f"size({subject}) {self.pick(COMPARATORS)} {self.operand('N')}",
            ]
        )()

    def condition(self, depth=2):
        if depth == 0 or self.chance(0.5):
            return ("NOT " if self.chance(0.2) else "") + self.test()
        joined = f"{self.condition(depth - 1)} {self.pick(['AND', 'OR', 'or'])} {self.condition(depth - 1)}"
        return self.pick(["{}", "({})", "NOT ({})"]).format(joined)

    def action(self, path):
        kind, target = PATHS[path], self.spell(path)
        choices = [
            lambda: ("SET", f"{target} = {self.operand(kind)}"),
            lambda: ("SET", f"{target} = if_not_exists({target}, {self.operand(kind)})"),
            lambda: ("REMOVE", target),
        ]
        if kind == "N":
            choices += [lambda: ("SET", f"{target} = {target} {self.pick('+-')} {self.operand('N')}")]
        if kind == "L":
            choices += [lambda: ("SET", f"{target} = list_append({self.operand('L')}, {self.operand('L')})")]
        for section in {"N": ["ADD"], "SS": ["ADD", "DELETE"], "NS": ["ADD", "DELETE"]}.get(kind, []):
            choices += [lambda section=section: (section, f"{target} {self.constant(self.value(kind))}")]
        return self.pick(choices)()

    def update(self):
        sections = {}
        for section, action in map(self.action, self.some(PATHS, 3)):
            sections.setdefault(section, []).append(action)
        return " ".join(f"{section} {', '.join(actions)}" for section, actions in sections.items())

    def projection(self, paths=PATHS):
        return ", ".join(map(self.spell, self.some(paths, 3)))

    def members(self, **members):
        """Adds the table and the placeholders made since the last call, and drops members that are false."""
        members |= {"ExpressionAttributeNames": self.names, "ExpressionAttributeValues": self.values}
        self.names, self.values = {}, {}
        return {"TableName": self.table} | {name: member for name, member in members.items() if member}

    def write(self, verb, sk=None, **more):
        return self.members(
            **{"Item": self.item(sk)} if verb == "Put" else {"Key": self.key(sk)},
            UpdateExpression=verb == "Update" and self.update(),
            ConditionExpression=(verb == "ConditionCheck" or self.chance(0.3)) and self.condition(),
            ReturnValuesOnConditionCheckFailure=self.pick([None, "ALL_OLD"]),
            **more,
        )

    def legacy_tests(self):
        def test(kind):
            counts = {"NULL": 0, "NOT_NULL": 0, "IN": 2, "BETWEEN": 2}
            operator = self.pick([*counts, *"EQ NE LT LE GT GE BEGINS_WITH CONTAINS NOT_CONTAINS".split()])
            kind = kind if operator in ("EQ", "NE") else "S" if operator == "BEGINS_WITH" else kind[0]
            values = [self.value(kind if kind in TYPES[:-2] else "N") for _ in range(counts.get(operator, 1))]
            return {"ComparisonOperator": operator} | ({"AttributeValueList": values} if values else {})

        tests = {name: test(ATTRIBUTES[name]) for name in self.some(ATTRIBUTES, 2)}
        return tests, len(tests) > 1 and self.pick([None, "AND", "OR"])

    def legacy_update(self):
        def change(kind):
            action = self.pick(["PUT", "DELETE"] + ["ADD"] * (kind in ("N", "SS", "NS", "L")))
            is_bare = action == "DELETE" and (kind not in ("SS", "NS") or self.chance(0.3))
            return {"Action": action} | ({} if is_bare else {"Value": self.value(kind)})

        tests, joined_by = self.legacy_tests() if self.chance(0.5) else (None, None)
        changes = {name: change(ATTRIBUTES[name]) for name in self.some(ATTRIBUTES, 2)}
        return self.members(
            Key=self.key(), AttributeUpdates=changes, Expected=tests, ConditionalOperator=joined_by
        )

    def query(self):
        index = self.pick([None, "global", "local"])
        partition, sort = {None: ("pk", "sk"), "global": ("g", "r"), "local": ("pk", "r")}[index]
        low, high = ({"S": "b"}, {"S": "ca2"}) if index else ({"N": "1.5"}, {"N": "2"})
        tests = [
            lambda: "",
            lambda: (
                f" AND {sort} {self.pick(['=', *COMPARATORS[2:]])} {self.constant(self.pick([low, high]))}"
            ),
            lambda: f" AND {sort} BETWEEN {self.constant(low)} AND {self.constant(high)}",
            lambda: f" AND begins_with({sort}, {self.constant(low)})",
        ]
        in_partition = f"{partition} = {self.constant({'S': self.pick('ab')})}"
        request = self.members(
            IndexName=index,
            KeyConditionExpression=in_partition + self.pick(tests)(),
            FilterExpression=self.chance(0.4) and self.condition(),
            ProjectionExpression=self.chance(0.3) and self.projection(),
            Limit=self.pick([None, 1, 2]),
            ExclusiveStartKey=not index and self.chance(0.2) and self.key(),
        )
        return request | {"ScanIndexForward": self.chance(0.5)}

    def legacy_scan(self):
        tests, joined_by = self.legacy_tests()
        return self.members(
            ScanFilter=tests, ConditionalOperator=joined_by, AttributesToGet=["pk", "sk", "s"]
        )

    def batch(self):
        writes = [{"PutRequest": {"Item": self.item("2")}}, {"DeleteRequest": {"Key": self.key()}}]
        return {"RequestItems": {self.table: writes}}

    def transaction(self):
        verbs = zip(
            self.some(["Put", "Update", "Delete", "ConditionCheck"], 3), ["2", "10", None], strict=False
        )
        return {"TransactItems": [{verb: self.write(verb, sk)} for verb, sk in verbs]}

    def next(self):
        """An operation's name and its request."""
        old = [None, "ALL_OLD"]
        returned = [*old, "ALL_NEW", "UPDATED_OLD", "UPDATED_NEW"]
        weights, operations, makers = zip(
            (5, "PutItem", lambda: self.write("Put", ReturnValues=self.pick(old))),
            (8, "UpdateItem", lambda: self.write("Update", ReturnValues=self.pick(returned))),
            (2, "UpdateItem", self.legacy_update),
            (1, "DeleteItem", lambda: self.write("Delete", ReturnValues=self.pick(old))),
            (2, "GetItem", lambda: self.members(Key=self.key(), ProjectionExpression=self.projection())),
            (4, "Query", self.query),
            (4, "Scan", lambda: self.members(FilterExpression=self.condition())),
            (2, "Scan", self.legacy_scan),
            (1, "BatchWriteItem", self.batch),
            (2, "TransactWriteItems", self.transaction),
            strict=True,
        )
        [(operation, make)] = self.random.choices(list(zip(operations, makers, strict=True)), weights)
        return operation, make()
