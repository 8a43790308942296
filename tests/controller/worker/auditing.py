"""These helpers take whole steps of the audits that the operator takes in parts."""


def run(auditor, policy, snapshot, now, undecodable=None):
    auditor.judge(policy, snapshot, now)
    assert auditor.search_fixes()
    return auditor.summary(undecodable or {})


def step(incremental, snapshot, now, share):
    incremental.judge(snapshot, now, share)
    assert incremental.search_fixes()
    return incremental.result()
