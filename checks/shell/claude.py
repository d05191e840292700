"""The real Claude Code, with and without `toolspool setup claude`, in bash and zsh, with its sandbox on and off.

"As without us" is checked by running the same conversation before and after the set-up.
"""

import json
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from checks.shell.claude_session import Step, Surroundings, User, new_user
from checks.support.model import Call

ERROR = "error[E0308]: mismatched types in the middle"
END = "error: could not compile `shop`"
LINES = [f"   Compiling part-{number} v0.1.{number} (/src/shop/parts/{number})" for number in range(4600)]
LOG = "\n".join([*LINES[:2300], ERROR, *LINES[2300:], END]) + "\n"
FAILING = "cat build.log; exit 101"
GUIDANCE = "without piping them through tail"


def printing(count: int, character: str = "x") -> str:
    return f"python3 -c \"print('{character}' * {count})\""


def set_up(user: User) -> None:
    (user.project / "build.log").write_text(LOG)
    user.toolspool("setup", "claude")


def before_and_after(user: User, steps: Sequence[Step]) -> tuple[list[str], list[str]]:
    (user.project / "build.log").write_text(LOG)
    before = user.converse(steps)
    set_up(user)
    return before, user.converse(steps)


def assert_as_without(user: User, steps: Sequence[Step]) -> list[str]:
    before, after = before_and_after(user, steps)
    for step, without, with_us in zip(steps, before, after, strict=True):
        assert without == with_us, (step, without[-600:], with_us[-600:])
    return after


def assert_is_view(result: str) -> None:
    assert ERROR in result and END in result, result
    assert "truncated" not in result and "<persisted-output>" not in result, result


def recall_in(view: str) -> str:
    """The first ready call in a view's notes."""
    found = re.search(r"read: (.* recall [^\]\n]*)\]", view)
    assert found, view
    return found[1]


def recall_of(view: str, selectors: str) -> str:
    return f"{recall_in(view).split(' --')[0]} {selectors}"


def output_file_in(result: str) -> Path:
    found = re.search(r"written to: (\S+\.output)", result)
    assert found, result
    return Path(found[1])


def wait_for(condition: str) -> str:
    return f"timeout 30 sh -c 'until {condition}; do sleep 0.02; done'"


def short_output_passes_whole(user: User) -> None:
    steps = [
        "echo out; echo err >&2; printf 'no end\\r\\t\\377'",
        printing(29_999),
        printing(11_012) + "; exit 1",
        printing(9_000, "é") + "; exit 2",
        "seq 4000; grep absent /dev/null",
    ]
    results = assert_as_without(user, steps)
    assert [len(result) for result in results[1:]] == [29_999, 11_024, 9_012, 18_892]
    assert not user.store.exists() and not user.sandbox_store.exists()


def long_output_becomes_a_view(user: User) -> None:
    just_over = [printing(30_000), printing(11_013) + "; exit 1", printing(20_000, "é")]
    before, after = before_and_after(user, [FAILING, "cat build.log", *just_over])
    assert ERROR not in before[0] and END not in before[0] and ERROR not in before[1]
    for without, view in zip(before, after, strict=True):
        assert "truncated" in without or "<persisted-output>" in without, without
        assert "truncated" not in view and "<persisted-output>" not in view and " recall " in view, view
    assert_is_view(after[0])
    assert_is_view(after[1])
    assert after[0].startswith("Exit code 101\n")

    used, unused = user.store, user.sandbox_store
    if user.surroundings.has_sandbox:
        used, unused = unused, used
    assert not unused.exists() and used.stat().st_mode & 0o077 == 0
    original = user.toolspool("read", "--store", str(used), "--raw", recall_in(after[0]).split()[2])
    assert original == LOG
    assert json.dumps(user.requests[0].body).count(GUIDANCE) == 1


def very_long_output_is_stored_while_it_is_printed(user: User) -> None:
    set_up(user)
    store = user.sandbox_store if user.surroundings.has_sandbox else user.store
    (user.project / "long.log").write_text(LOG * 20)
    stored = wait_for(f"find {store}/originals -size +4096k 2>/dev/null | grep -q .")
    [view] = user.converse([f"cat long.log; {stored} && {FAILING}"])
    assert_is_view(view)
    assert user.toolspool("read", "--store", str(store), "--raw", recall_in(view).split()[2]) == LOG * 21


def reading_back_needs_only_our_rule(user: User) -> None:
    settings = json.loads(user.settings_file.read_text())
    settings["permissions"]["allow"] = ["Bash(cat build.log)"]
    settings["sandbox"]["autoAllowBashIfSandboxed"] = False
    user.settings_file.write_text(json.dumps(settings))
    # Many users keep their settings in a repository of dotfiles.
    dotfiles = user.settings_file.parent.rename(user.home / "dotfiles")
    user.settings_file.parent.symlink_to(dotfiles)
    set_up(user)
    steps: list[Step] = [
        "cat build.log",
        lambda results: recall_in(results[0]),
        lambda results: recall_of(results[0], "--lines 1-4602"),
        lambda results: recall_of(results[0], "--grep 'part-777 '"),
        lambda results: recall_of(results[0], "--store elsewhere"),
        lambda results: recall_in(results[0]).split()[0] + " run touch ran",
    ]
    _, ready, page, matches, other_store, other_subcommand = user.converse(steps)
    assert "Compiling part-" in ready and "Exit code" not in ready, ready
    text = page.split("\n", 1)[1]
    assert len(text) > 20_000 and LOG.startswith(text), page
    assert LINES[777] in matches
    assert "unexpected argument" in other_store and not (user.project / "elsewhere").exists()
    assert "approval" in other_subcommand and not (user.project / "ran").exists(), other_subcommand


def rules_and_the_sandbox_hold(user: User) -> None:
    settings = json.loads(user.settings_file.read_text())
    settings["permissions"] |= {"deny": ["Bash(touch denied:*)"], "ask": ["Bash(touch asked:*)"]}
    user.settings_file.write_text(json.dumps(settings))
    user.store.mkdir(parents=True)
    writes = [f"touch {path}/probe 2>/dev/null && echo wrote || echo refused" for path in (user.store, user.home)]
    results = assert_as_without(user, ["touch denied", "touch asked", *writes])
    assert not (user.project / "denied").exists() and not (user.project / "asked").exists()
    assert results[2:] == ["refused" if user.surroundings.has_sandbox else "wrote"] * 2, results


def the_shell_is_the_users(user: User) -> None:
    shell = user.surroundings.shell
    (user.home / f".{shell}rc").write_text("alias hello='echo from an alias'\ngreet() { echo from a function; }\n")
    (user.project / "below").mkdir()
    user.client.environment["BASH_FUNC_exported%%"] = "() { echo exported; }"
    steps = [
        'echo "$0 $SHELL $SHLVL ${BASH_VERSION:+bash}${ZSH_VERSION:+zsh}"',
        "hello; greet",
        "cd below",
        "pwd",
        "env | cut -d= -f1 | grep -vx CLAUDE_CODE_SHELL | sort",
        "cat; echo input ended",
        "grep -E '^Sig(Ign|Blk)' /proc/self/status; umask; ls /proc/self/fd",
        "exit 42",
        "trap 'echo caught; exit 9' TERM; kill -TERM $$",
        "yes | head -1",
    ]
    if not user.surroundings.has_sandbox:
        # In the sandbox, an outer shell reports a death by quoting its whole line, which has random names.
        steps += ["echo before; kill -TERM $$", "echo before; kill -KILL $$"]
    results = assert_as_without(user, steps)
    assert results[0].endswith(shell) and "from an alias\nfrom a function" in results[1], results
    assert results[3].endswith("/below")


def the_users_stand_in_and_prefix_run(user: User) -> None:
    shell = user.surroundings.shell
    scripts = {
        f"own-{shell}": f'#!/bin/sh\nOWN=stand-in exec /usr/bin/{shell} "$@"\n',
        "prefix": f'#!/bin/sh\nPREFIX=prefix exec /usr/bin/{shell} -c "$1"\n',
    }
    for name, text in scripts.items():
        (user.home / name).write_text(text)
        (user.home / name).chmod(0o755)
    variables = {"CLAUDE_CODE_SHELL": f"own-{shell}", "CLAUDE_CODE_SHELL_PREFIX": "prefix"}
    settings = json.loads(user.settings_file.read_text())
    settings["env"] = {name: str(user.home / script) for name, script in variables.items()}
    user.settings_file.write_text(json.dumps(settings))

    before, after = before_and_after(user, ["echo $OWN $PREFIX", "seq 4000; grep absent /dev/null", FAILING])
    assert before[:2] == after[:2] and after[0] == "stand-in prefix", after[0]
    assert_is_view(after[2])
    user.toolspool("setup", "claude", "--remove")
    assert json.loads(user.settings_file.read_text()) == settings
    assert not (user.home / ".claude/hooks/toolspool").exists()


def background_tasks_are_untouched(user: User) -> None:
    set_up(user)
    held = f"cat build.log; {wait_for('test -e go')}; echo finished"

    def ended(index: int) -> Callable[[list[str]], str]:
        return lambda results: wait_for(f'grep -q "^.exited" {output_file_in(results[index])}')

    steps: list[Step] = [
        Call("Bash", {"command": "cat build.log", "run_in_background": True}),
        Call("Bash", {"command": held, "run_in_background": True}),
        Call("Bash", {"command": held, "timeout": 1000}),
        lambda results: f"grep -c Compiling {output_file_in(results[1])} {output_file_in(results[2])} -h",
        FAILING,
        "touch go",
        *map(ended, range(3)),
    ]
    results = user.converse(steps)
    assert results[3].startswith("4600\n4600"), results[3]
    assert_is_view(results[4])
    assert not any(result.startswith("Exit code") for result in results[5:]), results[5:]
    assert output_file_in(results[0]).read_text().startswith(LOG)
    for result in results[1:3]:
        assert output_file_in(result).read_text().startswith(LOG + "finished\n")


def a_server_lives_and_dies_as_without_us(user: User) -> None:
    server = f"rm -f go lived; ({wait_for('test -e go')}; echo late; touch lived) & {FAILING}"
    # The sandbox ends a server with the command that started it.
    wait = "sleep 0.5" if user.surroundings.has_sandbox else wait_for("test -e lived")
    results = assert_as_without(user, [server, f"touch go; {wait}; ls lived"])
    assert (results[1] == "lived") != user.surroundings.has_sandbox, results[1]


def a_killed_command_keeps_its_output(user: User) -> None:
    user.client.environment["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
    # Each user has a number of its own to look for, since other rows run at the same time.
    sleep = f"sleep 987.{user.home.stat().st_ino}"
    slow = Call("Bash", {"command": f"seq 1000; exec {sleep}", "timeout": 1000})
    results = assert_as_without(user, [slow])
    assert "999\n1000" in results[0] and "timed out" in results[0], results[0]
    assert subprocess.run(["pgrep", "-fx", sleep], check=False).returncode == 1


def the_clients_own_calls_are_untouched(user: User) -> None:
    settings = json.loads(user.settings_file.read_text())
    hook = {"type": "command", "command": f"cat build.log >&2; echo $0 >> {user.home}/hook.log"}
    settings["hooks"] = {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]}
    user.settings_file.write_text(json.dumps(settings))
    server = {"command": str(user.binary), "args": ["mcp", "--tools", "read", "--store", str(user.home / "other")]}
    user.client.arguments[:0] = [
        "--mcp-config=" + json.dumps({"mcpServers": {"own": server}}),
        "--allowedTools=mcp__own",
    ]
    for profile in (".bash_profile", ".zprofile"):
        (user.home / profile).write_text("seq 50000\n")
    (user.home / f".{user.surroundings.shell}rc").write_text("alias hello='echo from the snapshot'\n")

    results = assert_as_without(user, ["hello | tail -1", Call("mcp__own__read_result", {"id": "a" * 16})])
    assert results[0].endswith("from the snapshot") and "a" * 16 in results[1], results
    first, second = (user.home / "hook.log").read_text().splitlines()
    assert first == second
    assert not user.store.exists() and not user.sandbox_store.exists()


def the_status_line_is_untouched(user: User) -> None:
    """Only an interactive Claude Code has a status line, so this one gets a terminal."""
    settings = json.loads(user.settings_file.read_text())
    settings["statusLine"] = {"type": "command", "command": "cat build.log"}
    # This file is saved as some editors do, with a byte order mark and CRLF.
    user.settings_file.write_text(json.dumps(settings, indent=2), encoding="utf-8-sig", newline="\r\n")
    state = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["dummy"]}}
    trust = {"projects": {str(user.project): {"hasTrustDialogAccepted": True}}}
    (user.home / ".claude.json").write_text(json.dumps(state | trust))
    set_up(user)

    user.client.environment |= {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1", "TERM": "xterm"}
    session = f"cd project; script -qfc claude screen & {wait_for('grep -qs part-5 screen')}; kill $!; wait"
    user.client.command(["sh", "-c", session])
    screen = (user.project / "screen").read_text(errors="replace")
    assert "part-5" in screen and "elided=" not in screen, screen[-2000:]
    assert not user.store.exists() and not user.sandbox_store.exists()


def faults_cost_nothing(user: User) -> None:
    counted = f"echo ran >> runs; {FAILING}"
    store = user.sandbox_store if user.surroundings.has_sandbox else user.store
    before, after = before_and_after(user, [counted])
    assert_is_view(after[0])

    for file in store.glob("ledger.db*"):
        file.write_text("not a database" * 1000)
    assert user.converse([counted]) == before, "a broken store"
    shutil.rmtree(store)

    store.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200k", "full", store], check=True)
    try:
        assert user.converse([counted]) == before, "a full disk"
    finally:
        subprocess.run(["umount", store], check=True)

    config = user.home / ".config/toolspool/config.toml"
    config.parent.mkdir(parents=True)
    config.write_text("budget = [")
    assert user.converse([counted]) == before, "bad settings"
    config.unlink()

    def after_removing_the_binary(_: list[str]) -> str:
        user.binary.unlink()
        return counted

    assert_is_view(user.converse(["true", after_removing_the_binary])[1])
    shutil.rmtree(user.home / ".claude/hooks/toolspool")
    assert user.converse([counted]) == before, "all of our files removed"
    assert GUIDANCE not in json.dumps(user.requests[0].body)
    assert (user.project / "runs").read_text() == "ran\n" * 7


def removal_spares_a_running_session(user: User) -> None:
    def after_removal(_: list[str]) -> str:
        user.toolspool("setup", "claude", "--remove")
        return "echo still here"

    set_up(user)
    assert "claude    set up, and working" in user.toolspool("setup")
    assert user.converse(["true", after_removal])[1] == "still here"


def other_limits_are_followed(user: User) -> None:
    set_up(user)
    user.client.environment["BASH_MAX_OUTPUT_LENGTH"] = "5000"
    steps: list[Step] = [FAILING, lambda results: recall_of(results[0], "--lines 1-4602"), printing(4_999)]
    view, page, whole = user.converse(steps)
    assert_is_view(view)
    assert LOG.startswith(page.split("\n", 1)[1]) and len(whole) == 4_999

    settings = json.loads(user.settings_file.read_text())
    user.settings_file.write_text(json.dumps(settings | {"bashOutputMaxChars": 60_000}))
    assert len(user.converse([printing(59_999)])[0]) == 59_999


def settings_belong_to_the_project_after_cd(user: User) -> None:
    set_up(user)
    user.client.environment["TOOLSPOOL_STORE"] = "store"
    for directory, settings in ((".claude", {"bashOutputMaxChars": 60_000}), ("below/.claude", {})):
        (user.project / directory).mkdir(parents=True)
        (user.project / directory / "settings.json").write_text(json.dumps(settings))
    steps: list[Step] = [FAILING, "cd below", printing(59_999), lambda results: recall_of(results[0], "--tail 1")]
    _, _, whole, page = user.converse(steps)
    assert len(whole) == 59_999 and page.endswith(END), (whole[:300], page)


def launch_gives_the_same(user: User) -> None:
    (user.project / "build.log").write_text(LOG)
    settings = user.settings_file.read_text()
    steps: list[Step] = [FAILING, lambda results: recall_of(results[0], "--lines 1-3")]
    view, page = user.converse(steps, under=[str(user.binary), "launch", "--"])
    assert_is_view(view)
    assert page.endswith("\n".join(LINES[:3])), page
    assert json.dumps(user.requests[0].body).count(GUIDANCE) == 1
    assert user.settings_file.read_text() == settings
    assert ERROR not in user.converse([FAILING])[0]


def a_command_outside_the_sandbox_is_read_back_inside(user: User) -> None:
    if not user.surroundings.has_sandbox:
        return

    def search(results: list[str]) -> str:
        found = re.search(r"the original is the file ([^\]\s]+)", results[0])
        assert found, results[0]
        return f"grep 'part-777 ' {found[1]}"

    settings = json.loads(user.settings_file.read_text())
    settings["sandbox"]["excludedCommands"] = ["cat build.log"]
    user.settings_file.write_text(json.dumps(settings))
    set_up(user)
    view, line = user.converse(["cat build.log", search])
    assert_is_view(view)
    assert line.strip() == LINES[777].strip() and not user.sandbox_store.exists()


ROWS = [
    short_output_passes_whole,
    long_output_becomes_a_view,
    very_long_output_is_stored_while_it_is_printed,
    reading_back_needs_only_our_rule,
    rules_and_the_sandbox_hold,
    the_shell_is_the_users,
    the_users_stand_in_and_prefix_run,
    background_tasks_are_untouched,
    a_server_lives_and_dies_as_without_us,
    a_killed_command_keeps_its_output,
    the_clients_own_calls_are_untouched,
    the_status_line_is_untouched,
    faults_cost_nothing,
    removal_spares_a_running_session,
    other_limits_are_followed,
    settings_belong_to_the_project_after_cd,
    launch_gives_the_same,
    a_command_outside_the_sandbox_is_read_back_inside,
]


def check(binary: Path) -> None:
    def show(row: Callable[[User], None], surroundings: Surroundings) -> None:
        with new_user(binary, surroundings) as user:
            row(user)
        print(f"ok: {surroundings}: {row.__name__}", flush=True)

    with ThreadPoolExecutor(max_workers=2) as pool:
        futures = []
        for shell, has_sandbox, row in product(("bash", "zsh"), (False, True), ROWS):
            futures.append(pool.submit(show, row, Surroundings(shell, has_sandbox)))
    for future in futures:
        future.result()
