"""The sentences that a diff and a repair's proof share."""

from planted.auditing.diff.changes import GroupChange, TaskChange


def loss_in_words(group: GroupChange) -> str:
    """Says what a group has lost, as the start of a sentence."""
    if not group.labelled:
        return f"Of the {group.rows:,} {group.group}, {group.after:.0%} get another answer"
    return f"Errors on the {group.rows:,} {group.group} rose from {group.before:.1%} to {group.after:.1%}"


def task_in_words(task: TaskChange) -> str:
    change = f"the change lies between {task.low:+.3f} and {task.high:+.3f}"
    return f"The {task.metric} went from {task.before:.3f} to {task.after:.3f} ({change})."
