enabled: true
project: ${oc.env:WANDB_PROJECT,nonlinlab}
entity: ${oc.env:WANDB_ENTITY,null}
tags: []
mode: auto # online if you are logged in, else offline; or online, or offline
timeout: 15 # seconds to wait for the server before going offline
log_model: false # upload best.ckpt as an artifact
