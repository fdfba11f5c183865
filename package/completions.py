"""Writes the shells' completions from the program's help: completions.py PROGRAM SHARE

They offer commands, options and the values that the help spells out; anything else is a file.
"""

import sys
from pathlib import Path
from shlex import quote

from help_text import Command, read_commands


def cases(commands: list[Command]) -> str:
    """For bash and zsh: sets `offers` from `command`, and the `previous` and `current` words."""
    lines = ['    case "$command $previous $current" in']
    for command in commands:
        for option, values in command.choices().items():
            lines.append(f'    "{command.name} {option} "*) offers="{" ".join(values)}" ;;')
        lines.append(f'    "{command.name} "*" -"*) offers="{" ".join(command.options())}" ;;')
    return "\n".join([*lines, "    esac"])


def bash(commands: list[Command]) -> str:
    return f"""_gputap() {{
    local command=${{COMP_WORDS[1]}} current=$2 previous=$3 offers=
{cases(commands)}
    if [[ $COMP_CWORD == 1 || $command == help ]]; then
        offers="{" ".join(command.name for command in commands)}"
    fi
    mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$current")
}}
complete -o default -F _gputap gputap
"""


def zsh(commands: list[Command]) -> str:
    described = "\n    ".join(quote(f"{command.name}:{command.summary}") for command in commands)
    return f"""#compdef gputap
local command=$words[2] current=$words[CURRENT] previous=$words[CURRENT-1] offers=
local -a described=(
    {described}
)
if [[ $CURRENT == 2 || $command == help ]]; then
    _describe command described
else
{cases(commands)}
    compadd -- $=offers || _files
fi
"""


def fish(commands: list[Command]) -> str:
    lines = []
    for command in commands:
        lines.append(f"-n __fish_use_subcommand -f -a {command.name} -d {quote(command.summary)}")
        choices = command.choices()
        for option in command.options():
            flag = f"-l {option[2:]}" if option.startswith("--") else f"-s {option[1:]}"
            values = f" -x -a {quote(' '.join(choices[option]))}" if option in choices else ""
            lines.append(f"-n '__fish_seen_subcommand_from {command.name}' {flag}{values}")
    return "".join(f"complete -c gputap {line}\n" for line in lines)


def main(program: str, share: str) -> None:
    commands = read_commands(program)
    for name, script in (
        ("bash-completion/completions/gputap", bash),
        ("zsh/site-functions/_gputap", zsh),
        ("fish/vendor_completions.d/gputap.fish", fish),
    ):
        path = Path(share, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(script(commands))


if __name__ == "__main__":
    main(*sys.argv[1:])
