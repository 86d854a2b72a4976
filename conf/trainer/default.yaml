# Arguments of Lightning's Trainer. Add others with +trainer.KEY=VALUE.
accelerator: auto # a GPU if there is one
devices: 1
num_nodes: 1
precision: 32-true
max_epochs: ${oc.select:data.suggests.max_epochs,100}
gradient_clip_val: null
gradient_clip_algorithm: norm
