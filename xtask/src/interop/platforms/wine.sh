# Keeps a Wine server in a root of Debian 13 until stdin ends. It runs in a user and a mount namespace
# of its own, which the callers of Wine join. Arguments: the root, then the folders that Wine sees.
set -eu
root=$1
shift
for folder in /dev /proc /sys "$@"; do
  mkdir -p "$root$folder"
  mount --rbind "$folder" "$root$folder"
done
inside() { chroot "$root" "$@" </dev/null >/dev/null 2>&1; }
trap 'inside /usr/lib/wine/wineserver64 -k && inside /usr/lib/wine/wineserver64 -w' EXIT
trap exit INT TERM HUP
mkdir -p "$WINEPREFIX"
inside /usr/lib/wine/wineserver64 -p
inside timeout 900 /usr/lib/wine/wine64 wineboot
echo ready
cat >/dev/null
