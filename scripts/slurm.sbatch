#!/usr/bin/env bash
# One run on two nodes of four GPUs, which saves, requeues itself and resumes when its time runs out.
#   sbatch scripts/slurm.sbatch model=spectral_gnn data=graphs data.path=DIR data.batch_size=256
# sbatch's own flags give it another shape, such as two tasks on the CPU:
#   sbatch --nodes=1 --ntasks-per-node=2 --cpus-per-task=1 --gres=none scripts/slurm.sbatch trainer=ddp_cpu model=gcn
#SBATCH --job-name=nonlinlab
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

# A requeued job keeps its id, and so its folder, which all nodes must see.
folder="$PWD/outputs/slurm-$SLURM_JOB_ID"
trainer=ddp
place=output_dir
overrides=()
for word in "$@"; do
    case $word in
        trainer=*) trainer=${word#*=} ;;
        output_dir=* | resume=*) place=${word%%=*} folder=${word#*=} ;;
        *) overrides+=("$word") ;;
    esac
done
if [ "${SLURM_RESTART_COUNT:-0}" -gt 0 ] && [ "$place" = output_dir ] && [ -f "$folder/config.yaml" ]; then
    arguments=("resume=$folder" trust=true) # this job's own run
else
    arguments=("trainer=$trainer" "trainer.num_nodes=$SLURM_JOB_NUM_NODES" "trainer.devices=$SLURM_NTASKS_PER_NODE")
    arguments+=("${overrides[@]}" "$place=$folder")
fi

out_of_time=false
trap 'out_of_time=true; scancel --signal=TERM "$SLURM_JOB_ID"' USR1
# Since SLURM 22.05, srun may not inherit the job's CPUs for each task.
srun --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" nonlinlab train "${arguments[@]}" &
step=$!
wait $step
code=$?
if $out_of_time; then
    wait $step # the signal ended the first wait; the run is still saving
    code=$?
    if [ $code -ne 0 ] && ! grep -Eqs '"status": "(finished|diverged|failed)"' "$folder/summary.json"; then
        scontrol requeue "$SLURM_JOB_ID"
    fi
fi
exit $code
