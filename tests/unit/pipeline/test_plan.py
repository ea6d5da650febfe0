import subprocess
import sys


def test_planning_imports_nothing_heavy():
    code = "import sys, planted.pipeline.adapter, planted.cli.terminal"
    code += "; print({'torch', 'numpy', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
