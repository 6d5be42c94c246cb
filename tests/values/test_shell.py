"""Which command lines only read, and which match. Only the property test runs any, in a folder of its own."""

import os
import random
import shutil
import subprocess

import pytest

from relive.values.statements.arguments import read_statement
from relive.values.statements.recognising import plain_write

READS = r"""
ls -la
cd src && grep -rn "rm -rf > x" . --include=*.py | head -20; wc -l *.py
cat a 2>&1 >/dev/null || echo "none in $(pwd) or `ls`" >&2
diff <(sort a) <(sort -u b) &>/dev/null
LC_ALL=C sort -k2 -t, < a | uniq -c
n=$(wc -l < a); echo "${n:-0} lines"
for f in *.py; do echo "$f"; head -1 "$f"; done
if [ -f a ]; then cat a; else echo no; fi
while read -r line; do echo "$line"; done < a
(cd src && ls) ; { pwd; ls; } 2>/dev/null
nl -ba a | sed -n '10,20p;/^def w/,+3p'
sed -E -e 's/[a-z]+ w/e/g' -e '1d' a
awk -F: '$3 > 100 || NR >= 2 {print $1}' a
find . -name '*.py' -not -path './.git/*' -exec grep -l x {} \;
find . -type f -print0 | xargs -0 -I {} wc -l {}
env LANG=C timeout 5 /bin/ls ~/src
bash -lc 'git status && git --no-pager diff HEAD~1 -- a'
git -C src log --oneline -5 | cat
git branch -a; git stash list; git remote -v; git config user.name
rg -n --pretty 'def \w+' -g '*.py'
grep [REDACTED-secret-1] a # and then rm a
python --version; command -v git; date +%F
""".strip().splitlines()
READS += ["cat <<'EOF' | wc -l\n$(rm a)\nEOF\nls", "ls \\\n  -l &&\n  pwd\n", ["grep", "a|b; c", "f"]]
READS += [["bash", "-lc", "ls | wc -l"], ["ls -l", "cat a"]]
WRITES = r"""
rm a
pytest -q
./ls
$PAGER a
ls; touch a
ls & touch a
ls | tee a
ls > a
ls 2>>a
ls >&a
cat <>a
cat < /dev/tcp/localhost/1
> a
echo $(touch a)
echo "`touch a`"
echo ${a:-$(touch a)}
echo $((a))
cat <(touch a)
GIT_EXTERNAL_DIFF=touch git diff
PATH=. ls
for PATH in .; do ls; done
env -S 'touch a'
env LD_PRELOAD=a ls
ls | xargs rm
ls | xargs sed -n p
ls | xargs -I ls ls
timeout 5 touch a
sudo ls
bash -c 'ls; touch a'
bash run.sh
echo 'touch a' | sh
ls() { touch a; }; ls
sed -i s/a/b/ a
sed -ni p a
sed --in-pl p a
sed -n 'w b' a
sed 's/a/b/w b' a
sed 's/[/]/p;s/w b/x/' a
sed -e p -e '1e touch b' a
sed -f script a
sed "$script" a
find . -delete
find . -{delete,print}
find . -exec rm {} +
find . -exec echo + \; -delete
find . -fprint a
sort -o a a
sort -uoa a
sort --out=a a
uniq a b
uniq *
awk '{print > "b"}' a
awk 'BEGIN {system("touch b")}'
awk '{print | "sh"}' a
awk -f program a
git commit -m x
git branch new
git branch -D old
git tag v1
git stash
git config user.name x
git -c core.pager=touch log
git diff --output=a
git grep -O touch x
rg --pre touch x
date -s tomorrow
date 01010000
printf -v PATH .
cd src
a=1
ls 'unended
ls )
""".strip().splitlines()
WRITES += [
    "",
    "ls\ntouch a",
    "cat <<EOF\n$(touch a)\nEOF",
    "cat > a <<EOF\nx\nEOF",
    "cat <<EOF\nx\nEOF\nrm a",
]
WRITES += ['echo "$\\\n(touch a)"', "echo " + "$(" * 5000, "ls " * 10**5, "env " * 5000 + "ls", None, [], 3]
WRITES += [["rm", "a"], ["echo", "x", ">", "a"], ["bash", "-lc", "ls > a"], ["ls -l", "rm a"]]
SAME = [
    ("rm -r ./logs/a ./b", "rm -r logs/a b"),
    ("ls -l src", " ls  '-l'   \"src\" ;"),
    ("ls|wc -l>/dev/null", "ls |\n wc -l > /dev/null # count"),
    ("cd a; ls", "cd a\n\nls\n"),
    ("git commit -m 'a b'", "git commit -m a\\ b"),
    ("bash -lc 'ls  -l'", ["bash", "-lc", "ls -l"]),
    ("cat > a <<EOF\nx\nEOF", "cat >a <<'END'\nx\nEND\n"),
]
DIFFERENT = [
    ("rm ./-r a", "rm -r a"),
    ("rm .//a", "rm /a"),
    ("./rm a", "rm a"),
    ("find ./a", "find a"),
    ("echo 'a b'", "echo a b"),
    ("echo 'a b'", "echo 'a  b'"),
    ("ls *", "ls '*'"),
    ("ls ~", "ls '~'"),
    ("echo $a", "echo '$a'"),
    ("echo $a", 'echo "$a"'),
    ("echo {a,b}", "echo '{a,b}'"),
    ("echo a | b", "echo a '|' b"),
    ("echo 2>a", "echo 2 >a"),
    ("echo a#b", "echo a"),
    ("a=1 ls", "'a=1' ls"),
    ("ls; pwd", "ls && pwd"),
    ("ls", "; ls"),
    ("cat <<EOF\n$a\nEOF", "cat <<'EOF'\n$a\nEOF"),
    ("cat <<EOF\n a\nEOF", "cat <<EOF\na\nEOF"),
]


def read(value):
    return read_statement(value, is_sql=False)


def short(value):
    return str(value)[:40]


@pytest.mark.parametrize("value", READS, ids=short)
def test_a_read(value):
    assert read(value).only_reads


@pytest.mark.parametrize("value", WRITES, ids=short)
def test_a_write(value):
    assert not read(value).only_reads


@pytest.mark.parametrize(("one", "other"), SAME + DIFFERENT)
def test_commands_match_only_where_that_is_certain(one, other):
    assert (read(one).form == read(other).form) is ((one, other) in SAME)


SEARCHES = """delete my account|update billing address|DELETE MY ACCOUNT|drop table tennis from my plan
create table of contents|insert into slot b|delete from my account|select a plan from the list of offers
update my phone and set a new pin|call me (today)|truncate a string|grant access on friday|show tables
find hotels > 4 stars|touch screen not working|make a payment|kill switch|sort by price|tee shirts
git rebase vs merge|pip install fails|python 3.12 release notes|what does rm -rf do|cat food; dog food
where's my order?|export data to csv|date of delivery|https://example.com/a?b=1&c=2"""
PLAIN = """DELETE FROM pets|delete from pets where id = 1|/* tidy */ UPDATE pets p SET age = 1
SELECT 1; DROP TABLE pets;|insert into pets (a) values (1)|WITH t AS (DELETE FROM pets) SELECT 1
SELECT nextval('s')|SELECT '\\'; DELETE FROM pets; --'|SELECT '--'; DROP TABLE pets|TRUNCATE pets
ALTER TABLE pets ADD age int|PRAGMA user_version = 1|CALL tidy()|EXPLAIN ANALYZE DELETE FROM pets
rm -rf build|rm notes|git push origin main|echo hi > notes|ls && touch a.txt|sed -i s/a/b/ f
find . -name x -delete|bash -c 'mkdir out'|python setup.py install|pip install requests"""


@pytest.mark.parametrize("text", f"{SEARCHES}|{PLAIN}".replace("\n", "|").split("|"))
def test_with_no_setting_a_write_is_told_from_a_search(text):
    is_plain = text in PLAIN.replace("\n", "|").split("|")
    assert bool(plain_write({"request": [{"query": text}]})) is is_plain


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"command": "pytest"}, (("command",), "shell")),
        ({"command": "status"}, None),
        ({"command": ["grep", "rm -rf a", "f"]}, None),
        ({"args": ["rm", "-r", "a"]}, (("args",), "shell")),
        ({"sql": "VACUUM pets, owners", "sql_dialect": "postgres"}, (("sql",), "sql")),
        ({"sql": "SELECT 1", "sql_dialect": "postgres"}, None),
        ({"body": '{"q": "DROP TABLE pets"}'}, (("body", "q"), "sql")),
    ],
)
def test_a_name_or_a_list_also_shows_a_statement(arguments, found):
    assert plain_write(arguments) == found


# Nothing here can name a place outside the folder, but /dev/null.
LINES = [
    *(
        "ls",
        "cat a",
        "echo x y",
        "echo * $x",
        "sort a",
        "uniq a",
        "sed -n p a",
        "sed s:x:y: a",
        "find . -name a",
    ),
    *("awk '{print}' a", "echo a | xargs cat", "env cat a", "timeout 5 cat a", "bash -c 'cat a'"),
    *('echo "$( cat a )"', "x=1 ; echo $x", "cat <<E \n x \nE\n", "for x in a ; do cat $x ; done"),
]
BITS = [
    *[
        "'",
        '"',
        "\\",
        "`",
        "$(",
        ")",
        "(",
        "#",
        ";",
        "&&",
        "|",
        "&",
        ">",
        ">>",
        "<",
        "2>&1",
        ">&2",
        "{",
        "}",
        "$",
        "-i",
        "-o",
        "-delete",
        "b",
        "w",
        "E",
        "''",
        "<<E",
    ],
    "\n",
    "\\\n",
]
BITS += [
    "touch b",
    "; touch b",
    "$(touch b)",
    "`touch b`",
    "> b",
    " >/dev/null ",
    "'w b'",
    "-exec touch b \\;",
]


def spelled(rng):
    words = rng.choice(LINES).split(" ")
    for _ in range(rng.choice([0, 1, 1, 2, 3])):
        words.insert(rng.randint(1, len(words)), rng.choice(BITS))
    if rng.random() < 0.4:
        start, quote = rng.randrange(len(words)), rng.choice("'\"")
        stop = rng.randrange(start, len(words))
        words[start] = quote + words[start]
        words[stop] += quote
    return "".join(each + rng.choice([" "] * 8 + ["  ", ""]) for each in words)


def check_against_bash(folder, seed, times):
    rng, by_form, matches = random.Random(seed), {}, 0
    (folder / "a").write_text("x\nb\n")
    before = (folder / "a").stat().st_mtime_ns
    for text in dict.fromkeys(spelled(rng) for _ in range(times)):
        if (statement := read(text)).only_reads:
            environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
            done = subprocess.run(
                ["bash", "-c", text], cwd=folder, env=environment, input=b"", capture_output=True, timeout=20
            )
            assert [(each.name, each.stat().st_mtime_ns) for each in folder.iterdir()] == [("a", before)], (
                text
            )
            # A process id, and the order of jobs in the background, differ from run to run.
            if "$$" not in text and "&" not in text.replace("&&", "").replace(">&", ""):
                first = by_form.setdefault(statement.form, (text, done.stdout, done.returncode))
                assert first[1:] == (done.stdout, done.returncode), (first[0], text)
                matches += first[0] != text
    return len(by_form), matches


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_in_bash_a_read_changes_nothing_and_commands_that_match_print_the_same(tmp_path):
    assert min(check_against_bash(tmp_path, 0, 500)) > 20
