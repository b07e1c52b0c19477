def reconcile(request, theirs, mine):
    return []
