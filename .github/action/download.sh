# shellcheck shell=bash
# Unpacks this runner's archive from the address in RELEASE. If there is none, as for a branch, it
# sets the output `cache-key`, under which the next steps keep a build.

if command -v claude-cassette; then
  exit 0
fi

case $RUNNER_OS in
  Windows) system=win32 ;;
  macOS) system=darwin ;;
  *) system=linux ;;
esac
platform=$system-$(tr '[:upper:]' '[:lower:]' <<<"$RUNNER_ARCH")

folder=$RUNNER_TEMP/claude-cassette/bin
mkdir -p "$folder"
echo "$folder" >>"$GITHUB_PATH"
# On Windows, tar would take the drive in a full path for the name of a machine.
cd "$folder" || exit
archive=claude-cassette-$platform.tar.gz
if curl --fail --silent --show-error --location --retry 3 --output "$archive" "$RELEASE/$archive"; then
  tar -xzf "$archive"
  rm "$archive"
  exit 0
fi
rm -f "$archive"
echo "Cannot download $RELEASE/$archive, so claude-cassette is built from its source."

cd "$GITHUB_ACTION_PATH" || exit
list_inputs() {
  find . \( -name .git -o -name target -o -name node_modules \) -prune -o -type f -exec cksum {} +
  # A build on Linux runs only with the libc that it was linked to.
  if [ -f /etc/os-release ]; then cksum /etc/os-release; fi
}
checksum=$(list_inputs | LC_ALL=C sort | cksum | cut -d ' ' -f 1)
echo "cache-key=claude-cassette-$platform-$checksum" >>"$GITHUB_OUTPUT"
