"""The differences from dynoxide that are allowed. docs/compatibility.md gives the reason for each."""

import re

BAD_OPERAND = re.compile(
    r"Incorrect operand type for operator|The BETWEEN (operator|condition)"
    r"|ComparisonOperator \w+ is not valid|AttributeValueList must be of same type|value with type SET"
)
# What the service has been recorded to refuse of statements, and dynoxide carries out.
BAD_STATEMENT = re.compile(r"Duplicate identifiers in select|Two document paths|one non-optional hash key")


def explain_statement(request, our_text, their_text):
    """As `explain`, for PartiQL."""
    if BAD_STATEMENT.search(our_text) and not BAD_STATEMENT.search(their_text):
        return "a statement that the service refuses is refused"
    if BAD_OPERAND.search(our_text) and "keys contains duplicates" in their_text:
        return "an operand that can never fit is refused, so its statement is no duplicate"
    text = request.get("Statement", "")
    if not our_text and "Must have hash key in ORDER BY" in their_text and " IN ['b', 'a']" not in text:
        return "several ranges of one partition can be ordered by the sort key alone"
    has_document = any({"L", "M"} & value.keys() for value in request.get("Parameters", []))
    if not our_text and "NextToken does not match" in their_text and has_document:
        return "a statement with a list or a map for a parameter can be paged"
    return None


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
    if "Responses" in answer:
        return {"Responses": [comparable_response(response) for response in answer["Responses"]]}
    # Of an item that was missing, dynoxide returns the key.
    if request.get("ReturnValues") == "ALL_OLD" and answer == {"Attributes": request.get("Key")}:
        return {}
    # Of a list whose element was updated, it returns every element.
    if not request.get("ReturnValues", "").startswith("UPDATED") or "l[" not in request["UpdateExpression"]:
        return answer
    attributes = {name: value for name, value in answer.get("Attributes", {}).items() if name != "l"}
    return answer | {"Attributes": attributes}


def without_failed_deletes(request, ours, theirs):
    """Once another statement has failed, dynoxide also blames a conditional `DELETE` of a missing item."""
    if not (ours.get("Reasons") and theirs.get("Reasons") and "TransactStatements" in request):
        return theirs
    reasons = zip(request["TransactStatements"], ours["Reasons"], theirs["Reasons"], strict=True)
    blameless = (("None", None), ("ConditionalCheckFailed", None))
    return theirs | {
        "Reasons": [
            our if given["Statement"].startswith("DELETE") and (our, their) == blameless else their
            for given, our, their in reasons
        ]
    }


def comparable_response(response):
    """dynoxide never names the table of a statement that is not valid, and may give an empty item."""
    is_invalid = response.get("Error") == {"Code": "ValidationError"}
    return {
        name: part for name, part in response.items() if part and not (is_invalid and name == "TableName")
    }


def removes_from_nothing(request, our_items, their_text):
    """Whether dynoxide refused a nested path in an update that only removes, of an item that is missing."""
    keys = [{"pk": item["pk"], "sk": item["sk"]} for item in our_items]
    is_refused = re.search(r"invalid for update|reasons \[.*ValidationError", their_text)
    return is_refused and any(key not in keys for key in keys_of_removals(request))


def keys_of_removals(request):
    """The keys of updates that only take attributes away. If the item is missing, dynoxide makes one."""
    updates = [item["Update"] for item in request.get("TransactItems", []) if "Update" in item] or [request]
    return [update["Key"] for update in updates if only_removes(update)]


def only_removes(update):
    actions = {change["Action"] for change in update.get("AttributeUpdates", {}).values()}
    actions |= set(re.findall(r"\b(SET|ADD|REMOVE|DELETE)\b", update.get("UpdateExpression", "")))
    return actions and actions <= {"REMOVE", "DELETE"}
