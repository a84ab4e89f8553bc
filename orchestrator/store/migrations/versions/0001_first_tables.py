"""The first format. Nothing leads to it, since a new store is made directly in the present one."""

revision = "0001"
down_revision = None
