# A model wrote these cases without seeing how Muster decides, and fixed each answer before a run.

- name: torch-shape
  kind: PyTorchJob
  command: python torch_shape.py
  error: 'RuntimeError: mat1 and mat2 shapes cannot be multiplied'

- name: torch-nan
  kind: PyTorchJob
  command: python torch_nan.py
  pods: 3
  error: 'AssertionError: loss is nan at step 27'

- name: torch-segfault
  kind: PyTorchJob
  command: python -X faulthandler torch_segfault.py
  signal: SIGSEGV

- name: torch-memory-in-shell
  kind: PyTorchJob
  command: bash launch.sh torch_memory.py
  signal: SIGKILL

- name: torch-loader
  kind: PyTorchJob
  command: python torch_loader.py
  error: 'RuntimeError: DataLoader worker \(pid.*(is killed by signal|exited unexpectedly)'

- name: torch-exits-last
  kind: PyTorchJob
  command: python torch_cleanup.py
  error: "KeyError: 'Dog'"

- name: torch-old-error
  kind: PyTorchJob
  command: bash launch.sh torch_old_error.py
  error: 'ZeroDivisionError: division by zero'

- name: torch-resume-alike
  kind: PyTorchJob
  command: python torch_resume.py
  error: 'Error\(s\) in loading state_dict|size mismatch for 2\.'
  alike: true

- name: torch-exit
  kind: PyTorchJob
  command: python torch_exit.py
  exit: 4

- name: torchrun-label
  kind: PyTorchJob
  command: torchrun torchrun_label.py
  processes: 2
  error: 'IndexError: Target 4 is out of bounds'

- name: torchrun-record
  kind: PyTorchJob
  command: torchrun torchrun_record.py
  processes: 2
  error: 'ShardError: train-\d+\.jsonl is corrupt at line 23'

- name: torchrun-memory
  kind: PyTorchJob
  command: torchrun torch_memory.py
  processes: 2
  signal: SIGKILL

- name: torchrun-segfault
  kind: PyTorchJob
  command: torchrun torch_segfault.py
  processes: 2
  signal: SIGSEGV

- name: tf-token
  kind: TFJob
  command: python tf_train.py token
  error: 'InvalidArgumentError|indices\[2\] = 100 is not in'

- name: tf-file
  kind: TFJob
  command: python tf_train.py file
  error: 'NotFoundError: .*tokens-00021\.txt'

- name: jax-short-batch
  kind: JAXJob
  command: python jax_train.py short
  error: 'TypeError: cannot reshape array'

- name: jax-assertion
  kind: JAXJob
  command: python jax_train.py data
  error: 'AssertionError: inputs are not scaled'

- name: jax-memory
  kind: JAXJob
  command: python jax_train.py memory
  signal: SIGKILL

- name: xgboost-infinite
  kind: XGBoostJob
  command: python xgboost_train.py infinite
  error: 'Input data contains `inf`'

- name: xgboost-disk
  kind: XGBoostJob
  command: python xgboost_train.py disk
  pods: 3
  error: 'OSError: \[Errno 28\] No space left on device'

- name: xgboost-objective-alike
  kind: XGBoostJob
  command: python xgboost_train.py objective
  error: 'Unknown objective function'
  alike: true

- name: mpi-singular
  kind: BatchJob
  command: mpirun --oversubscribe --allow-run-as-root -n 2 python -m mpi4py mpi_train.py singular
  processes: 2
  error: 'LinAlgError: Singular matrix'

- name: mpi-old-error
  kind: BatchJob
  command: mpirun --oversubscribe --allow-run-as-root -n 3 python -m mpi4py mpi_train.py columns
  processes: 3
  error: 'AssertionError: expected 4 features, got 5'

- name: mpi-segfault
  kind: BatchJob
  command: mpirun --oversubscribe --allow-run-as-root -n 2 python -m mpi4py mpi_train.py pointer
  processes: 2
  signal: SIGSEGV

- name: mpi-exit
  kind: BatchJob
  command: mpirun --oversubscribe --allow-run-as-root -n 3 python -m mpi4py mpi_train.py exit
  processes: 3
  exit: 2
