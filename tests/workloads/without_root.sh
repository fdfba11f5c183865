#!/bin/sh
# What a user without privileges tries on a job, first started plainly and then under a launch.
# Each attempt leaves NAME.out, NAME.err and NAME.status for test_without_root.py.

try() {
    name=$1
    shift
    ./gputap "$@" >"$name.out" 2>"$name.err"
    echo $? >"$name.status"
}

start_job() {
    rm -f input output
    mkfifo input output
    "$@" /usr/bin/python3 -S hanging_pair.py <input >output &
    exec 3>input 4<output
    read -r parent child <&4
}

end_job() {
    kill -KILL "$parent" "$child"
    wait
    rm input output
}

watch_until_stored() {
    ./gputap watch "$parent" --step-entry __main__:step --store store 2>watch.err >watch.out &
    for _ in $(seq 100); do
        sleep 0.5
        ./gputap stats store -r steps --json 2>/dev/null | grep -q duration_us &&
            ./gputap export store --format folded -f -o folded 2>/dev/null && grep -q ';step' folded &&
            break
    done
    kill $!
    wait $!
    echo $? >watch.status
}

if [ "$1" = start-only ]; then
    start_job ./gputap launch
    try strict-start start -o strict.tap
    echo >&3
    read -r _ <&4
    try strict-stop stop
    end_job
    exit
fi

start_job
try plain-attach attach "$parent" -d 100ms -o plain.tap
try plain-doctor doctor "$parent" --json
try plain-diagnose diagnose "$parent" -d 0 --json
try plain-watch watch "$parent" -d 100ms --store plain-store
end_job

start_job ./gputap launch
echo "[$parent, $child]" >pids.json
try doctor doctor "$parent" --json
try attach attach "$parent" --steps 3 --step-entry __main__:step -o attach.tap
try start start -o start.tap
try stop stop
watch_until_stored
echo >&3
read -r _ <&4
try diagnose diagnose "$parent" -d 1 --no-probe --json
end_job
