# Usage: sh in_image.sh SOURCE_FOLDER
# The last step of an engine's Dockerfile. It runs in the parent's tree, with the variables that engine.py reads.
set -eu
exec 2>&1
scripts=$(dirname "$0")
# The date is for the task's own setup commands. A release that stands in may be later.
unset UV_EXCLUDE_NEWER

# A task with no pins gets them now, so that a package that cannot be had is found before anything is compiled.
if [ ! -s "$scripts/requirements.txt" ]; then
  version=$(python -c 'import platform; print(platform.python_version())')
  day=$(date --utc --date "${AS_OF:-today}" +%F)
  python "$scripts/resolve.py" "$ENGINE" . --as-of "$day" --python "$version" >"$scripts/requirements.txt"
  uv pip install pip
  sh "$scripts/install.sh" "$VIRTUAL_ENV" "$version" "$scripts/requirements.txt"
fi

# No other task uses this environment, so the engine goes straight into it.
site=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
mkdir -p ../engine
ln -s "$site" ../engine/site
echo "$1" >"$site/evalk_tree.pth"
python "$scripts/engine.py"

# The build command of a task with no pins looks for this file.
[ -e ../engine/compiled ] || touch /opt/evalk/prebuilt
