"""All that terminus says to a model. A change here calls for a new VERSION in `agent.py`."""

from string import Template

OPENING = Template("""\
You are working alone at a Linux terminal. Nobody can answer questions, so decide for yourself and finish the task.

Answer every message with one JSON object and nothing else:

{
  "analysis": "What the terminal shows, what is done and what is left.",
  "plan": "What you will do next, and why.",
  "commands": [{"keystrokes": "ls -la\\n", "duration": 1}],
  "task_complete": false
}

- "analysis", "plan" and "commands" are required. The list of commands may be empty.
- "keystrokes" are typed exactly as given, so end a command with \\n to run it. For a special key, give its tmux name
  as the whole string: "C-c", "C-d", "Escape".
- "duration" is the most seconds to wait for that command, up to 60. The wait ends as soon as the shell is back at its
  prompt, so a generous figure costs nothing. To wait longer, send empty keystrokes.
- Set "task_complete" to true when the work is done. You will be asked to confirm. The "analysis" of your last reply
  is your final message to the person who set the task.

# Task

$instruction

# Terminal

$screen""")

CONFIRM = Template("""\
$output

You marked the task complete. If you are sure, set "task_complete" to true again: that ends your work for good, and
that reply's "analysis" is your final message, so put in it all that the task asked you to say. Otherwise carry on.""")

BAD_REPLY = Template("Nothing was run, because $problem. Send one JSON object in the required form.")

CUT_OFF = "Your reply hit the output limit, so nothing was run. Do the same work in smaller pieces."

SUMMARISE = """\
Your context is nearly full, and a colleague will take over. For this one reply write plain text, not JSON.
Summarise the work so far on the task: what you did, each figure that you found and its source, the files that you
made, what went wrong, and what is left."""

QUESTION = Template("""\
You are taking over a task from a colleague. Ask them at least five questions whose answers you need and the summary
does not give. You cannot ask again later.

# Task

$instruction

# Their summary

$summary

# Terminal

$screen""")

ANSWER = Template("""\
Your colleague has read your summary and asks the questions below. Answer each in full, in plain text.

$questions""")

HAND_OVER = Template("""\
$answers

Carry on with the task from here, replying with one JSON object as first described.

$pending""")

RESTART = Template("""\
Your earlier turns no longer fit in your context and could not be summarised. Look at what is in the workspace, and
carry on with the task.

# Terminal

$screen""")
