"""The chain of calculations behind a tracing's figures, and a judge's rulings. All are null for older tracings."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("tracings", sa.Column("chain", sa.JSON(), nullable=True))
    op.add_column("tracings", sa.Column("rulings", sa.JSON(), nullable=True))
    op.add_column("tracings", sa.Column("settled_by", sa.String(), nullable=True))
