"""Voided tries, and the release that wrote each format."""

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
