"""Real Spark, as a local cluster with the settings that the manual gives."""
import re
from pathlib import Path

from cluster import isolated
from harness import BUILD, PATIENCE, ROOT

PYTHON = ROOT / ".deps/spark/bin/python"
INTEGRATION = BUILD / "share/gpuwhy/spark"


def submit(gpuwhy, script, gpus=2, setting=None, **variables):
    """Returns the finished spark-submit. Each executor has one GPU, and the variable `setting`."""
    home = Path("spark").absolute()
    if not home.exists():
        home.mkdir()
        for part in "bin", "jars", "python":
            (home / part).symlink_to(
                ROOT / ".deps/spark/lib/python3.11/site-packages/pyspark" / part)
    lines = re.findall(r"^    --conf (\S+)$", (ROOT / "docs/spark.md").read_text(), re.M)
    settings = [line.replace("$SPARK", str(INTEGRATION)) for line in lines] + [
        f"spark.worker.resource.gpu.amount={gpus}", "spark.executor.cores=1",
        "spark.executor.memory=512m", "spark.ui.enabled=false", "spark.driver.host=127.0.0.1",
        "spark.scheduler.barrier.maxConcurrentTasksCheck.interval=1s",
        f"spark.scheduler.barrier.maxConcurrentTasksCheck.maxFailures={PATIENCE}"]
    settings += [f"spark.executorEnv.{setting}"] if setting else []
    variables.update(SPARK_HOME=home, PYSPARK_PYTHON=PYTHON, SPARK_LOCAL_IP="127.0.0.1",
                     SPARK_LOCAL_HOSTNAME="localhost",
                     JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    Path("job.py").write_text(script)
    return isolated(gpuwhy, "env", *(f"{name}={value}" for name, value in variables.items()),
                    home / "bin/spark-submit", "--master", f"local-cluster[1,{gpus},2048]",
                    *(f"--conf={setting}" for setting in settings), "job.py")
