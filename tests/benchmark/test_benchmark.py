"""The benchmark's large part runs, here at a tiny size. Nothing is asserted about time."""

from tests.benchmark import checkpoint, large


def test_the_large_part_agrees_with_plain_hooks_and_reports_every_job(tmp_path, capsys):
    large.run(checkpoint.write_checkpoint(tmp_path / "tiny", "tiny"), rounds=1, pause=0)
    printed = capsys.readouterr().out
    for row in "first heatmap", "15 tokens", "appended", "100 tokens", "first cells", "study", "GB":
        assert row in printed
