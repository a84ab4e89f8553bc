"""Tracings and calculations, artifacts, and the figures and metrics that come with verdicts."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table, column in (("sweep_tasks", "settings"), ("tries", "artifacts"), ("verdicts", "metrics")):
        op.add_column(table, sa.Column(column, sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("verdicts", sa.Column("figure", sa.Float(), nullable=True))
    op.create_table(
        "tracings",
        sa.Column("try_id", sa.String(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("summary", sa.JSON(), nullable=False),
        sa.Column("figures", sa.JSON(), nullable=False),
        sa.Column("revisions", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["try_id"], ["tries.id"], name="fk_tracings_try_id"),
        sa.PrimaryKeyConstraint("try_id", name="pk_tracings"),
    )
    op.create_table(
        "calculations",
        sa.Column("try_id", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("locator", sa.Text(), nullable=False),
        sa.Column("code", sa.Text(), nullable=False),
        sa.Column("inputs", sa.JSON(), nullable=False),
        sa.Column("outputs", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["try_id"], ["tries.id"], name="fk_calculations_try_id"),
        sa.PrimaryKeyConstraint("try_id", "number", name="pk_calculations"),
    )
