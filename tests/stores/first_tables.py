"""The tables of format 0001, on any database, from which the migrations are tested."""

import sqlalchemy as sa


def create_first_tables(op):
    op.create_table(
        "rubrics",
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("rubric", sa.JSON(), nullable=False),
        sa.Column("tests", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("version", name="pk_rubrics"),
    )
    op.create_table(
        "sweeps",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("grading", sa.Integer(), nullable=False),
        sa.Column("updated", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_sweeps"),
    )
    op.create_table(
        "tasks",
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("instruction", sa.Text(), nullable=False),
        sa.Column("dataroom", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("version", name="pk_tasks"),
    )
    op.create_table(
        "attempts",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("task_version", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("last_try", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["task_version"], ["tasks.version"], name="fk_attempts_task_version"),
        sa.PrimaryKeyConstraint("id", name="pk_attempts"),
    )
    op.create_table(
        "sweep_gradings",
        sa.Column("sweep", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("judge", sa.JSON(), nullable=True),
        sa.Column("started", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["sweep"], ["sweeps.name"], name="fk_sweep_gradings_sweep"),
        sa.PrimaryKeyConstraint("sweep", "number", name="pk_sweep_gradings"),
    )
    op.create_table(
        "sweep_tasks",
        sa.Column("sweep", sa.String(), nullable=False),
        sa.Column("grading", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("task_version", sa.String(), nullable=False),
        sa.Column("rubric_version", sa.String(), nullable=False),
        sa.Column("grading_version", sa.String(), nullable=False),
        sa.Column("task_metadata", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["rubric_version"], ["rubrics.version"], name="fk_sweep_tasks_rubric_version"),
        sa.ForeignKeyConstraint(["sweep"], ["sweeps.name"], name="fk_sweep_tasks_sweep"),
        sa.ForeignKeyConstraint(["task_version"], ["tasks.version"], name="fk_sweep_tasks_task_version"),
        sa.PrimaryKeyConstraint("sweep", "grading", "name", name="pk_sweep_tasks"),
    )
    op.create_table(
        "sweep_attempts",
        sa.Column("sweep", sa.String(), nullable=False),
        sa.Column("attempt_id", sa.String(), nullable=False),
        sa.Column("task", sa.String(), nullable=False),
        sa.Column("agent", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"], name="fk_sweep_attempts_attempt_id"),
        sa.ForeignKeyConstraint(["sweep"], ["sweeps.name"], name="fk_sweep_attempts_sweep"),
        sa.PrimaryKeyConstraint("sweep", "attempt_id", name="pk_sweep_attempts"),
    )
    op.create_index("ix_sweep_attempts_attempt_id", "sweep_attempts", ["attempt_id"], unique=False)
    op.create_table(
        "tries",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("attempt_id", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("sweep", sa.String(), nullable=False),
        sa.Column("outcome", sa.String(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("started", sa.DateTime(), nullable=False),
        sa.Column("ended", sa.DateTime(), nullable=True),
        sa.Column("final_message", sa.Text(), nullable=False),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("skipped", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"], name="fk_tries_attempt_id"),
        sa.PrimaryKeyConstraint("id", name="pk_tries"),
        sa.UniqueConstraint("attempt_id", "number", name="uq_tries_attempt_id"),
    )
    op.create_index("ix_tries_sweep", "tries", ["sweep"], unique=False)
    op.create_table(
        "gradings",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("try_id", sa.String(), nullable=False),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("rubric_version", sa.String(), nullable=False),
        sa.Column("judge", sa.JSON(), nullable=True),
        sa.Column("sweep", sa.String(), nullable=False),
        sa.Column("started", sa.DateTime(), nullable=False),
        sa.Column("score", sa.JSON(), nullable=True),
        sa.Column("complete", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["rubric_version"], ["rubrics.version"], name="fk_gradings_rubric_version"),
        sa.ForeignKeyConstraint(["try_id"], ["tries.id"], name="fk_gradings_try_id"),
        sa.PrimaryKeyConstraint("id", name="pk_gradings"),
        sa.UniqueConstraint("try_id", "version", name="uq_gradings_try_id"),
    )
    op.create_index("ix_gradings_sweep", "gradings", ["sweep"], unique=False)
    op.create_table(
        "labels",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("try_id", sa.String(), nullable=False),
        sa.Column("criterion", sa.String(), nullable=False),
        sa.Column("meaning", sa.String(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("credit", sa.Float(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("time", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["try_id"], ["tries.id"], name="fk_labels_try_id"),
        sa.PrimaryKeyConstraint("id", name="pk_labels"),
    )
    op.create_index("ix_labels_try_id", "labels", ["try_id"], unique=False)
    op.create_table(
        "steps",
        sa.Column("try_id", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("thread", sa.Text(), nullable=False),
        sa.Column("purpose", sa.String(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("reasoning", sa.Text(), nullable=False),
        sa.Column("call", sa.String(), nullable=True),
        sa.Column("time", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["try_id"], ["tries.id"], name="fk_steps_try_id"),
        sa.PrimaryKeyConstraint("try_id", "number", name="pk_steps"),
    )
    op.create_table(
        "tool_calls",
        sa.Column("try_id", sa.String(), nullable=False),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("arguments", sa.JSON(), nullable=False),
        sa.Column("command", sa.Text(), nullable=True),
        sa.Column("parent", sa.Text(), nullable=True),
        sa.Column("result", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["try_id"], ["tries.id"], name="fk_tool_calls_try_id"),
        sa.PrimaryKeyConstraint("try_id", "step", "position", name="pk_tool_calls"),
    )
    op.create_table(
        "calls",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("try_id", sa.String(), nullable=True),
        sa.Column("grading_id", sa.String(), nullable=True),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("api", sa.String(), nullable=False),
        sa.Column("thread", sa.Text(), nullable=False),
        sa.Column("purpose", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("started", sa.DateTime(), nullable=False),
        sa.Column("seconds", sa.Float(), nullable=True),
        sa.Column("request", sa.String(), nullable=False),
        sa.Column("reply", sa.String(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("input_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_read_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_write_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_write_1h_tokens", sa.Integer(), nullable=True),
        sa.Column("output_tokens", sa.Integer(), nullable=True),
        sa.Column("reasoning_tokens", sa.Integer(), nullable=True),
        sa.Column("searches", sa.Integer(), nullable=True),
        sa.Column("cost_usd", sa.Float(), nullable=True),
        sa.Column("dropped", sa.String(), nullable=False),
        sa.Column("removed", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["grading_id"], ["gradings.id"], name="fk_calls_grading_id"),
        sa.ForeignKeyConstraint(["try_id"], ["tries.id"], name="fk_calls_try_id"),
        sa.PrimaryKeyConstraint("id", name="pk_calls"),
    )
    op.create_index("ix_calls_grading_id", "calls", ["grading_id"], unique=False)
    op.create_index("ix_calls_try_id", "calls", ["try_id"], unique=False)
    op.create_table(
        "verdicts",
        sa.Column("grading_id", sa.String(), nullable=False),
        sa.Column("criterion", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("credit", sa.Float(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("evidence", sa.JSON(), nullable=False),
        sa.Column("votes", sa.JSON(), nullable=False),
        sa.Column("disputed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["grading_id"], ["gradings.id"], name="fk_verdicts_grading_id"),
        sa.PrimaryKeyConstraint("grading_id", "criterion", name="pk_verdicts"),
    )
