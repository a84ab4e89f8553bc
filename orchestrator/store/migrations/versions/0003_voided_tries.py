"""Voided tries, the release that wrote each format, and indexes from which reports take their totals."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "formats",
        sa.Column("format", sa.String(), nullable=False),
        sa.Column("release", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("format", name="pk_formats"),
    )
    op.create_table(
        "voids",
        sa.Column("try_id", sa.String(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("time", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["try_id"], ["tries.id"], name="fk_voids_try_id"),
        sa.PrimaryKeyConstraint("try_id", name="pk_voids"),
    )
    op.create_index("ix_verdicts_disputed", "verdicts", ["disputed", "grading_id"])
    op.create_index("ix_calls_judges_totals", "calls", ["grading_id", "cost_usd"])
    if op.get_bind().dialect.name == "sqlite":
        columns = ["try_id", "status", "purpose", "thread", "dropped", "cost_usd", "searches", "input_tokens"]
        columns += ["cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens", "output_tokens"]
        op.create_index("ix_calls_agents_totals", "calls", [*columns, "reasoning_tokens"])
