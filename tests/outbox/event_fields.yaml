# The fields of each type of event, at any depth. Receivers depend on them, so only add.
build.regressed:
  version: 1
  fields: [bugs, build, cause, changed, changes, check, commits, compared_with, count, crd, digest,
    failures, findings, findings_count, first_bad, harm, id, images, kind, kubernetes, last_good,
    message, object, operator, path, product, pull_request, release, reproduce, rule, since, stream,
    subject, url]
bug.verified:
  version: 1
  fields: [bug, build, check, crd, digest, failed_in, links, nightlies_without_the_fix, operator,
    path, product, release, restricted, url]
bug.failed_qa:
  version: 1
  fields: [bug, build, cause, check, count, crd, digest, findings, findings_count, harm, message,
    object, operator, passed_in, path, product, pull_requests, release, reproduce, restricted, rule,
    url]
bug.taken_back:
  version: 1
  fields: [bug, build, digest, operators, product, release, restricted, url, verdict, why]
build.recovered:
  version: 1
  fields: [build, check, count, crd, digest, failures, first_bad, id, kubernetes, operator, product,
    release, stream, url]
advisory.ready:
  version: 1
  fields: [advisory, bug, bugs, build, cause, check, compared_with, contact, count, crd, digest,
    effect, evidence, findings, findings_count, first_bad, harm, id, intended, intent, issue,
    lapsed_waiver, message, next_step, object, operator, operators, path, phase, previous, problem,
    product, read_at, readiness, reasons, related_bug, release, remedy, reproduce, rule, status,
    stream, targets, type, url, who]
advisory.blocked:
  version: 1
  fields: [advisory, bug, bugs, build, cause, check, compared_with, contact, count, crd, digest,
    effect, evidence, findings, findings_count, first_bad, harm, id, intended, intent, issue,
    lapsed_waiver, message, next_step, object, operator, operators, path, phase, previous, problem,
    product, read_at, readiness, reasons, related_bug, release, remedy, reproduce, rule, status,
    stream, targets, type, url, who]
backports.digest:
  version: 1
  fields: [age_days, bug, bugs, count, day, failing, fixed_in_older, gaps, operators, product,
    release, state, url]
stream.stale:
  version: 1
  fields: [polled_at, problem, product, release, stale_after_seconds, stream]
webhook.test:
  version: 1
  fields: [asked_by, destination]
