"""The chain of calculations behind a tracing's figures. It is null for the tracings that were stored before."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("tracings", sa.Column("chain", sa.JSON(), nullable=True))
