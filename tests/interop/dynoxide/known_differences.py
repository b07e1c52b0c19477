"""The differences from dynoxide that are allowed. docs/compatibility.md gives the reason for each."""

import re

BAD_OPERAND = re.compile(
    r"Incorrect operand type for operator|The BETWEEN (operator|condition)"
    r"|ComparisonOperator \w+ is not valid|AttributeValueList must be of same type"
)


def explain(request, ours, our_text, theirs):
    """Names the known difference that these two answers show, if they show one."""
    if BAD_OPERAND.search(our_text) and theirs.get("Error") != "ValidationException":
        return "an operand that can never fit is refused"
    tests = request.get("ScanFilter") or request.get("Expected") or {}
    if any(test["ComparisonOperator"] == "NOT_CONTAINS" for test in tests.values()):
        has_failed = ours.get("Error") == "ConditionalCheckFailedException" and ours != theirs
        has_fewer = "Items" in ours and ours["Count"] < theirs["Count"]
        if has_failed or (has_fewer and all(item in theirs["Items"] for item in ours["Items"])):
            return "NOT_CONTAINS is false of a missing attribute"
    return None


def comparable(request, answer):
    """An answer, less the returned values in which the two may differ."""
    # Of an item that was missing, dynoxide returns the key.
    if request.get("ReturnValues") == "ALL_OLD" and answer == {"Attributes": request.get("Key")}:
        return {}
    # Of a list whose element was updated, it returns every element.
    if not request.get("ReturnValues", "").startswith("UPDATED") or "l[" not in request["UpdateExpression"]:
        return answer
    attributes = {name: value for name, value in answer.get("Attributes", {}).items() if name != "l"}
    return answer | {"Attributes": attributes}


def keys_of_removals(request):
    """The keys of updates that only take attributes away. If the item is missing, dynoxide makes one."""
    updates = [item["Update"] for item in request.get("TransactItems", []) if "Update" in item] or [request]
    return [update["Key"] for update in updates if only_removes(update)]


def only_removes(update):
    actions = {change["Action"] for change in update.get("AttributeUpdates", {}).values()}
    actions |= set(re.findall(r"\b(SET|ADD|REMOVE|DELETE)\b", update.get("UpdateExpression", "")))
    return actions and actions <= {"REMOVE", "DELETE"}
