#!/usr/bin/env bash
# One run on two nodes of four GPUs, which saves, requeues itself and resumes when its time runs out.
#   sbatch scripts/slurm.sbatch model=spectral_gnn data=graphs data.path=DIR data.batch_size=256
#SBATCH --job-name=nonlinlab
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

# A requeued job keeps its id, and so its folder, which all nodes must see.
folder="$PWD/outputs/slurm-$SLURM_JOB_ID"
if [ -f "$folder/config.yaml" ]; then
    arguments=("resume=$folder" trust=true) # this job's own run
else
    arguments=("$@" trainer=ddp "trainer.num_nodes=$SLURM_JOB_NUM_NODES" "trainer.devices=$SLURM_NTASKS_PER_NODE")
    arguments+=("output_dir=$folder")
fi

out_of_time=false
trap 'out_of_time=true; scancel --signal=TERM "$SLURM_JOB_ID"' USR1
srun nonlinlab train "${arguments[@]}" &
wait $!
code=$?
if $out_of_time; then
    wait # the signal ended the first wait; the run is still saving
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $code
