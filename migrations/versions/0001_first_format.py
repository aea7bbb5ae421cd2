"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("bug", sa.BigInteger(), nullable=True),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_audit"),
    )
    op.create_index("ix_audit_action_id", "audit", ["action", "id"])
    op.create_index("ix_audit_bug", "audit", ["bug"])
    op.create_table(
        "backport_digests",
        sa.Column("day", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("day", name="pk_backport_digests"),
    )
    op.create_table(
        "bugs",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("resolution", sa.Text(), nullable=False),
        sa.Column("assignee", sa.Text(), nullable=False),
        sa.Column("aim", sa.Text(), nullable=False),
        sa.Column("fields", sa.JSON(), nullable=False),
        sa.Column("read_at", sa.DateTime(), nullable=False),
        sa.Column("status_by", sa.DateTime(), nullable=False),
        sa.Column("exempted_by", sa.Text(), nullable=True),
        sa.Column("left_qa_by", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_bugs"),
    )
    op.create_index("ix_bugs_assignee_id", "bugs", ["assignee", "id"])
    op.create_index("ix_bugs_read_at_id", "bugs", ["read_at", "id"])
    op.create_index("ix_bugs_resolution_id", "bugs", ["resolution", "id"])
    op.create_index("ix_bugs_status_id", "bugs", ["status", "id"])
    op.create_table(
        "contents",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("crd", sa.Text(), nullable=False),
        sa.Column("names", sa.JSON(), nullable=False),
        sa.Column("document", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("hash", name="pk_contents"),
    )
    op.create_index("ix_contents_crd", "contents", ["crd"])
    op.create_table(
        "counters",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", "subject", name="pk_counters"),
    )
    op.create_table(
        "destinations",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("delivered_at", sa.DateTime(), nullable=True),
        sa.Column("failed_at", sa.DateTime(), nullable=True),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.Column("last_error_bug", sa.Integer(), nullable=True),
        sa.Column("paused_until", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("name", name="pk_destinations"),
    )
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("bug", sa.Integer(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("body", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_events"),
        sa.UniqueConstraint("key", name="uq_events_key"),
    )
    op.create_index("ix_events_bug", "events", ["bug"])
    op.create_index("ix_events_type_id", "events", ["type", "id"])
    op.create_table(
        "expectations",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("crd", sa.Text(), nullable=False),
        sa.Column("document", sa.JSON(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("saved_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_expectations"),
    )
    op.create_table(
        "failing_jobs",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("tried_at", sa.DateTime(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("set_aside_until", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_failing_jobs"),
        sa.UniqueConstraint("name", name="uq_failing_jobs_name"),
    )
    op.create_table(
        "failures",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("product", sa.Text(), nullable=False),
        sa.Column("release", sa.Text(), nullable=False),
        sa.Column("crd", sa.Text(), nullable=False),
        sa.Column("check", sa.Text(), nullable=False),
        sa.Column("operator", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("regression", sa.Boolean(), nullable=False),
        sa.Column("findings", sa.JSON(), nullable=False),
        sa.Column("variants", sa.JSON(), nullable=False),
        sa.Column("told", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_failures"),
        sa.UniqueConstraint(
            "product", "release", "crd", "check", name="uq_failures_product_release_crd_check"
        ),
    )
    op.create_index("ix_failures_crd", "failures", ["crd"])
    op.create_index("ix_failures_operator", "failures", ["operator"])
    op.create_index(
        "ix_failures_state_product_release", "failures", ["state", "product", "release"]
    )
    op.create_table(
        "installation",
        sa.Column("id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_installation"),
    )
    op.create_table(
        "inventories",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_inventories"),
        sa.UniqueConstraint("hash", name="uq_inventories_hash"),
    )
    op.create_table(
        "lineages",
        sa.Column("bug_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("ancestors", sa.JSON(), nullable=False),
        sa.Column("was_readable", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("bug_id", name="pk_lineages"),
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("body", sa.JSON(), nullable=False),
        sa.Column("bug", sa.Integer(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("queued_at", sa.DateTime(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("leased_until", sa.DateTime(), nullable=True),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.Column("refused", sa.Boolean(), nullable=False),
        sa.Column("done_at", sa.DateTime(), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_outbox"),
        sa.UniqueConstraint("key", "destination", name="uq_outbox_key_destination"),
        sa.UniqueConstraint("uid", name="uq_outbox_uid"),
    )
    op.create_index("ix_outbox_bug", "outbox", ["bug"])
    op.create_index("ix_outbox_destination_id", "outbox", ["destination", "id"])
    op.create_index("ix_outbox_done_at", "outbox", ["done_at"])
    op.create_index("ix_outbox_state_id", "outbox", ["state", "id"])
    op.create_table(
        "parsed_files",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("reader_version", sa.Integer(), nullable=False),
        sa.Column("crds", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("hash", "reader_version", name="pk_parsed_files"),
    )
    op.create_table(
        "products",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("changed_until", sa.DateTime(), nullable=True),
        sa.Column("read_at", sa.DateTime(), nullable=True),
        sa.Column("choices", sa.JSON(), nullable=False),
        sa.Column("choices_read_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("key", name="pk_products"),
    )
    op.create_table(
        "queued_bugs",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("fields", sa.JSON(), nullable=False),
        sa.Column("read_at", sa.DateTime(), nullable=False),
        sa.Column("description", sa.Text(), nullable=True),
        sa.Column("described_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_queued_bugs"),
    )
    op.create_index("ix_queued_bugs_read_at", "queued_bugs", ["read_at"])
    op.create_table(
        "rulesets",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_rulesets"),
        sa.UniqueConstraint("hash", name="uq_rulesets_hash"),
    )
    op.create_table(
        "signing_keys",
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("purpose", name="pk_signing_keys"),
    )
    op.create_table(
        "stale_spells",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("noticed_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_stale_spells"),
    )
    op.create_table(
        "streams",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("product", sa.Text(), nullable=False),
        sa.Column("release", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("of_clusters", sa.Boolean(), nullable=False),
        sa.Column("declared", sa.Text(), nullable=True),
        sa.Column("horizon", sa.LargeBinary(), nullable=True),
        sa.Column("head", sa.Text(), nullable=True),
        sa.Column("polled_at", sa.DateTime(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("against", sa.Text(), nullable=True),
        sa.Column("against_id", sa.Integer(), nullable=True),
        sa.Column("judged_by", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_streams"),
        sa.UniqueConstraint("name", name="uq_streams_name"),
    )
    op.create_table(
        "sweeps",
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("began_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("settings", name="pk_sweeps"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("sees_restricted", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_tokens"),
        sa.UniqueConstraint("hash", name="uq_tokens_hash"),
        sa.UniqueConstraint("name", name="uq_tokens_name"),
    )
    op.create_table(
        "bases",
        sa.Column(
            "ruleset_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("check", sa.Text(), nullable=False),
        sa.Column("check_version", sa.Integer(), nullable=False),
        sa.Column("behaviour", sa.Text(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["ruleset_id"], ["rulesets.id"], name="fk_bases_ruleset_id"),
        sa.PrimaryKeyConstraint("ruleset_id", "check", name="pk_bases"),
    )
    op.create_table(
        "builds",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("stream_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("position", sa.LargeBinary(), nullable=False),
        sa.Column("built_at", sa.DateTime(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("baseline", sa.Boolean(), nullable=False),
        sa.Column("absent_at", sa.DateTime(), nullable=True),
        sa.Column("phase", sa.Text(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("read_with", sa.Text(), nullable=True),
        sa.Column("version", sa.Text(), nullable=True),
        sa.Column("image_digest", sa.Text(), nullable=True),
        sa.Column("kubernetes", sa.Text(), nullable=True),
        sa.Column("scanned_at", sa.DateTime(), nullable=True),
        sa.Column(
            "inventory_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True
        ),
        sa.Column(
            "ruleset_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True
        ),
        sa.ForeignKeyConstraint(
            ["inventory_id"], ["inventories.id"], name="fk_builds_inventory_id"
        ),
        sa.ForeignKeyConstraint(["ruleset_id"], ["rulesets.id"], name="fk_builds_ruleset_id"),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_builds_stream_id"),
        sa.PrimaryKeyConstraint("id", name="pk_builds"),
        sa.UniqueConstraint("stream_id", "position", name="uq_builds_stream_id_position"),
    )
    op.create_index("ix_builds_built_at_id", "builds", ["built_at", "id"])
    op.create_index("ix_builds_inventory_id", "builds", ["inventory_id"])
    op.create_index("ix_builds_name", "builds", ["name"])
    op.create_index(
        "ix_builds_stream_id_baseline_position", "builds", ["stream_id", "baseline", "position"]
    )
    op.create_index("ix_builds_stream_id_built_at_id", "builds", ["stream_id", "built_at", "id"])
    op.create_index(
        "ix_builds_stream_id_state_position", "builds", ["stream_id", "state", "position"]
    )
    op.create_index("ix_builds_version", "builds", ["version"])
    op.create_table(
        "confidential_links",
        sa.Column("bug_id", sa.BigInteger(), nullable=False),
        sa.Column("crd", sa.Text(), nullable=False),
        sa.Column("check", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("via", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["bug_id"], ["bugs.id"], name="fk_confidential_links_bug_id"),
        sa.PrimaryKeyConstraint("bug_id", "crd", "check", "path", name="pk_confidential_links"),
    )
    op.create_table(
        "declines",
        sa.Column("bug_id", sa.BigInteger(), nullable=False),
        sa.Column("product", sa.Text(), nullable=False),
        sa.Column("release", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("declined_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["bug_id"], ["bugs.id"], name="fk_declines_bug_id"),
        sa.PrimaryKeyConstraint("bug_id", "product", "release", name="pk_declines"),
    )
    op.create_table(
        "entries",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "inventory_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("crd", sa.Text(), nullable=False),
        sa.Column("feature_sets", sa.JSON(), nullable=False),
        sa.Column("profiles", sa.JSON(), nullable=False),
        sa.Column("operator", sa.Text(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=True),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("declared", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["content"], ["contents.hash"], name="fk_entries_content"),
        sa.ForeignKeyConstraint(
            ["inventory_id"], ["inventories.id"], name="fk_entries_inventory_id"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_entries"),
    )
    op.create_index("ix_entries_inventory_id_crd", "entries", ["inventory_id", "crd"])
    op.create_index("ix_entries_operator_inventory_id", "entries", ["operator", "inventory_id"])
    op.create_index("ix_entries_version", "entries", ["version"])
    op.create_table(
        "filings",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "failure_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("first_bad", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("marker", sa.Text(), nullable=False),
        sa.Column("new_bug", sa.JSON(), nullable=False),
        sa.Column("decided_at", sa.DateTime(), nullable=False),
        sa.Column("asked_by", sa.Text(), nullable=True),
        sa.Column("approved", sa.Boolean(), nullable=False),
        sa.Column("bug_id", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["bug_id"], ["bugs.id"], name="fk_filings_bug_id"),
        sa.ForeignKeyConstraint(["failure_id"], ["failures.id"], name="fk_filings_failure_id"),
        sa.PrimaryKeyConstraint("id", name="pk_filings"),
    )
    op.create_index("ix_filings_bug_id", "filings", ["bug_id"])
    op.create_index("ix_filings_failure_id", "filings", ["failure_id"])
    op.create_index("ix_filings_state", "filings", ["state"])
    op.create_table(
        "followed_bugs",
        sa.Column("bug_id", sa.BigInteger(), nullable=False),
        sa.Column("due", sa.Boolean(), nullable=False),
        sa.Column("searched_in", sa.Text(), nullable=True),
        sa.Column("searched_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["bug_id"], ["bugs.id"], name="fk_followed_bugs_bug_id"),
        sa.PrimaryKeyConstraint("bug_id", name="pk_followed_bugs"),
    )
    op.create_index("ix_followed_bugs_due", "followed_bugs", ["due"])
    op.create_index("ix_followed_bugs_searched_at", "followed_bugs", ["searched_at"])
    op.create_index("ix_followed_bugs_searched_in", "followed_bugs", ["searched_in"])
    op.create_table(
        "judgements",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("declared", sa.Text(), nullable=False),
        sa.Column("check", sa.Text(), nullable=False),
        sa.Column("check_version", sa.Integer(), nullable=False),
        sa.Column("behaviour", sa.Text(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("complete", sa.Boolean(), nullable=False),
        sa.Column("findings", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["content"], ["contents.hash"], name="fk_judgements_content"),
        sa.PrimaryKeyConstraint("id", name="pk_judgements"),
        sa.UniqueConstraint(
            "content",
            "purpose",
            "declared",
            "check",
            "check_version",
            "behaviour",
            "settings",
            name="uq_judgements_basis",
        ),
    )
    op.create_table(
        "links",
        sa.Column("bug_id", sa.BigInteger(), nullable=False),
        sa.Column("crd", sa.Text(), nullable=False),
        sa.Column("check", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("via", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["bug_id"], ["bugs.id"], name="fk_links_bug_id"),
        sa.PrimaryKeyConstraint("bug_id", "crd", "check", "path", name="pk_links"),
    )
    op.create_index("ix_links_crd_check", "links", ["crd", "check"])
    op.create_table(
        "places",
        sa.Column("bug_id", sa.BigInteger(), nullable=False),
        sa.Column("place", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["bug_id"], ["bugs.id"], name="fk_places_bug_id"),
        sa.PrimaryKeyConstraint("bug_id", name="pk_places"),
    )
    op.create_table(
        "relations",
        sa.Column("bug_id", sa.BigInteger(), nullable=False),
        sa.Column("other", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["bug_id"], ["bugs.id"], name="fk_relations_bug_id"),
        sa.PrimaryKeyConstraint("bug_id", "other", name="pk_relations"),
    )
    op.create_index("ix_relations_other", "relations", ["other"])
    op.create_table(
        "retired_streams",
        sa.Column(
            "stream_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_retired_streams_stream_id"),
        sa.PrimaryKeyConstraint("stream_id", name="pk_retired_streams"),
    )
    op.create_table(
        "sessions",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("sees_restricted", sa.Boolean(), nullable=False),
        sa.Column("token", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["token"], ["tokens.id"], name="fk_sessions_token", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("hash", name="pk_sessions"),
    )
    op.create_index("ix_sessions_expires_at", "sessions", ["expires_at"])
    op.create_index("ix_sessions_token", "sessions", ["token"])
    op.create_table(
        "stated_links",
        sa.Column("bug_id", sa.BigInteger(), nullable=False),
        sa.Column("crd", sa.Text(), nullable=False),
        sa.Column("check", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("removed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["bug_id"], ["bugs.id"], name="fk_stated_links_bug_id"),
        sa.PrimaryKeyConstraint("bug_id", "crd", "check", "path", name="pk_stated_links"),
    )
    op.create_table(
        "verifications",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("bug_id", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("marker", sa.Text(), nullable=False),
        sa.Column("plan", sa.JSON(), nullable=False),
        sa.Column("decided_at", sa.DateTime(), nullable=False),
        sa.Column("approved_by", sa.Text(), nullable=True),
        sa.Column("overruled_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["bug_id"], ["bugs.id"], name="fk_verifications_bug_id"),
        sa.PrimaryKeyConstraint("id", name="pk_verifications"),
    )
    op.create_index("ix_verifications_bug_id", "verifications", ["bug_id"])
    op.create_index("ix_verifications_state", "verifications", ["state"])
    op.create_table(
        "waivers",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "failure_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("finding_keys", sa.JSON(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.Column("revoked_by", sa.Text(), nullable=True),
        sa.Column("revoked_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["failure_id"], ["failures.id"], name="fk_waivers_failure_id"),
        sa.PrimaryKeyConstraint("id", name="pk_waivers"),
    )
    op.create_index("ix_waivers_expires_at", "waivers", ["expires_at"])
    op.create_index("ix_waivers_failure_id", "waivers", ["failure_id"])
    op.create_table(
        "advisories",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("product", sa.Text(), nullable=False),
        sa.Column("release", sa.Text(), nullable=False),
        sa.Column("operators", sa.JSON(), nullable=False),
        sa.Column("jira_issues", sa.JSON(), nullable=False),
        sa.Column("pinned_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("errata_id", sa.BigInteger(), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("shipped_at", sa.DateTime(), nullable=True),
        sa.Column("readiness", sa.Text(), nullable=False),
        sa.Column("since", sa.DateTime(), nullable=True),
        sa.Column("build", sa.Text(), nullable=True),
        sa.Column("build_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("told", sa.Text(), nullable=True),
        sa.Column("announcements", sa.Integer(), nullable=False),
        sa.Column("report", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(["build_id"], ["builds.id"], name="fk_advisories_build_id"),
        sa.ForeignKeyConstraint(["pinned_id"], ["builds.id"], name="fk_advisories_pinned_id"),
        sa.PrimaryKeyConstraint("id", name="pk_advisories"),
        sa.UniqueConstraint("errata_id", name="uq_advisories_errata_id"),
    )
    op.create_index("ix_advisories_build_id", "advisories", ["build_id"])
    op.create_index("ix_advisories_pinned_id", "advisories", ["pinned_id"])
    op.create_index("ix_advisories_product_release", "advisories", ["product", "release"])
    op.create_index("ix_advisories_state", "advisories", ["state"])
    op.create_table(
        "changelogs",
        sa.Column("build_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("since_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("commits", sa.JSON(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["build_id"], ["builds.id"], name="fk_changelogs_build_id"),
        sa.ForeignKeyConstraint(["since_id"], ["builds.id"], name="fk_changelogs_since_id"),
        sa.PrimaryKeyConstraint("build_id", name="pk_changelogs"),
    )
    op.create_table(
        "exhibits",
        sa.Column("build_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("bug_id", sa.BigInteger(), nullable=False),
        sa.Column("supplied_by", sa.Text(), nullable=False),
        sa.Column("from_source", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["bug_id"], ["bugs.id"], name="fk_exhibits_bug_id"),
        sa.ForeignKeyConstraint(["build_id"], ["builds.id"], name="fk_exhibits_build_id"),
        sa.PrimaryKeyConstraint("build_id", name="pk_exhibits"),
    )
    op.create_index("ix_exhibits_bug_id", "exhibits", ["bug_id"])
    op.create_table(
        "failure_streams",
        sa.Column(
            "failure_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column(
            "stream_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column(
            "first_bad_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column(
            "last_good_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True
        ),
        sa.Column(
            "fixed_in_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True
        ),
        sa.Column("regression", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["failure_id"], ["failures.id"], name="fk_failure_streams_failure_id"
        ),
        sa.ForeignKeyConstraint(
            ["first_bad_id"], ["builds.id"], name="fk_failure_streams_first_bad_id"
        ),
        sa.ForeignKeyConstraint(
            ["fixed_in_id"], ["builds.id"], name="fk_failure_streams_fixed_in_id"
        ),
        sa.ForeignKeyConstraint(
            ["last_good_id"], ["builds.id"], name="fk_failure_streams_last_good_id"
        ),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_failure_streams_stream_id"),
        sa.PrimaryKeyConstraint("failure_id", "stream_id", name="pk_failure_streams"),
    )
    op.create_table(
        "landed_pulls",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("build_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("pull_request", sa.Text(), nullable=False),
        sa.Column("bug", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["build_id"], ["builds.id"], name="fk_landed_pulls_build_id"),
        sa.PrimaryKeyConstraint("id", name="pk_landed_pulls"),
    )
    op.create_index("ix_landed_pulls_bug", "landed_pulls", ["bug"])
    op.create_index("ix_landed_pulls_build_id", "landed_pulls", ["build_id"])
    op.create_index("ix_landed_pulls_pull_request", "landed_pulls", ["pull_request"])
    op.create_table(
        "runs",
        sa.Column(
            "stream_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("crd", sa.Text(), nullable=False),
        sa.Column("check", sa.Text(), nullable=False),
        sa.Column(
            "first_build_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column(
            "previous_build_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True
        ),
        sa.Column("results_hash", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["first_build_id"], ["builds.id"], name="fk_runs_first_build_id"),
        sa.ForeignKeyConstraint(
            ["previous_build_id"], ["builds.id"], name="fk_runs_previous_build_id"
        ),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_runs_stream_id"),
        sa.PrimaryKeyConstraint("stream_id", "crd", "check", "first_build_id", name="pk_runs"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_runs_first_build_id", "runs", ["first_build_id"])
    op.create_table(
        "turns",
        sa.Column("build_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("reading", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(["build_id"], ["builds.id"], name="fk_turns_build_id"),
        sa.PrimaryKeyConstraint("build_id", name="pk_turns"),
    )
    op.create_table(
        "advisory_bugs",
        sa.Column(
            "advisory_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("bug_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["advisory_id"], ["advisories.id"], name="fk_advisory_bugs_advisory_id"
        ),
        sa.ForeignKeyConstraint(["bug_id"], ["bugs.id"], name="fk_advisory_bugs_bug_id"),
        sa.PrimaryKeyConstraint("advisory_id", "bug_id", name="pk_advisory_bugs"),
    )
    op.create_index("ix_advisory_bugs_bug_id", "advisory_bugs", ["bug_id"])
    op.create_table(
        "advisory_names",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "advisory_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["advisory_id"], ["advisories.id"], name="fk_advisory_names_advisory_id"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_advisory_names"),
        sa.UniqueConstraint("key", name="uq_advisory_names_key"),
    )
    op.create_index("ix_advisory_names_advisory_id", "advisory_names", ["advisory_id"])
    op.create_table(
        "attestations",
        sa.Column(
            "advisory_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("bug_id", sa.BigInteger(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["advisory_id"], ["advisories.id"], name="fk_attestations_advisory_id"
        ),
        sa.ForeignKeyConstraint(["bug_id"], ["bugs.id"], name="fk_attestations_bug_id"),
        sa.PrimaryKeyConstraint("advisory_id", "bug_id", name="pk_attestations"),
    )
