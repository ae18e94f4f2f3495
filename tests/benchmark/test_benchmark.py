"""The benchmark's GPU mode runs, here at a tiny size. Nothing is asserted about time."""

from tests.benchmark import large


def test_the_large_mode_agrees_with_plain_hooks_and_reports_every_job(capsys):
    large.run("tiny", rounds=1)
    printed = capsys.readouterr().out
    for row in "whole grid, 512 tokens", "word appended", "study", "8-bit weights":
        assert row in printed
