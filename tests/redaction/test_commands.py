import pytest

from relive.redaction.redactor import Redactor


@pytest.mark.parametrize(
    "command", ["mysql -u ann -p{} shop", "mysqldump -p'{}' shop", "curl -u ann:{} localhost"]
)
def test_a_password_on_a_command_line_is_masked(command):
    assert Redactor().text(command.format("Tr0ub4dor")) == command.format("[REDACTED-secret-1]")


def test_a_prompt_for_one_is_left_alone():
    assert Redactor().text("mysql -u ann -p shop --port 3306") == "mysql -u ann -p shop --port 3306"
