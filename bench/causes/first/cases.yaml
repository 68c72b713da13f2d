# The format is described in ../__main__.py. The faults are in faults.py.
- name: torch-raises
  kind: PyTorchJob
  command: python with_torch.py raises
  error: "^ValueError: label 11 is not"
- name: torch-asserts
  kind: PyTorchJob
  command: python with_torch.py asserts
  error: "^AssertionError: 7 columns"
- name: torch-segfaults
  kind: PyTorchJob
  command: python with_torch.py segfaults
  signal: SIGSEGV
- name: torch-is-killed
  kind: PyTorchJob
  command: python with_torch.py is_killed
  signal: SIGKILL
- name: torch-gives-up
  kind: PyTorchJob
  command: python with_torch.py gives_up
  error: "^the shard has no rows$"
- name: torch-lingers
  kind: PyTorchJob
  command: python with_torch.py lingers
  error: "^ValueError: label 11 is not"
- name: torch-loader-raises
  kind: PyTorchJob
  command: python with_torch.py loader_raises
  error: "^OSError: image 3 is truncated"
- name: torch-loader-is-killed
  kind: PyTorchJob
  command: python with_torch.py loader_is_killed
  error: "^RuntimeError: DataLoader worker"
- name: torch-logs-then-exits
  kind: PyTorchJob
  command: python with_torch.py logs_then_exits
  exit: 3
- name: torch-download
  kind: PyTorchJob
  command: python with_torch.py download
  error: "^ConnectionResetError"
- name: torch-alike
  kind: PyTorchJob
  command: python with_torch.py alike
  error: "^KeyError: .momentum"
  alike: true
- name: torchrun-chains
  kind: PyTorchJob
  command: torchrun with_torch.py chains
  processes: 2
  error: "^RuntimeError: the checkpoint is incomplete$"
- name: torchrun-segfaults
  kind: PyTorchJob
  command: torchrun with_torch.py segfaults
  processes: 2
  signal: SIGSEGV
- name: torchrun-logs-then-exits
  kind: PyTorchJob
  command: torchrun with_torch.py logs_then_exits
  processes: 2
  exit: 3
- name: torchrun-lingers
  kind: PyTorchJob
  command: torchrun with_torch.py lingers
  processes: 2
  error: "^ValueError: label 11 is not"
- name: tensorflow-raises
  kind: TFJob
  command: python with_tensorflow.py raises
  error: "^ValueError: label 11 is not"
- name: tensorflow-is-killed
  kind: TFJob
  command: python with_tensorflow.py is_killed
  signal: SIGKILL
- name: tensorflow-gives-up
  kind: TFJob
  command: python with_tensorflow.py gives_up
  error: "^the shard has no rows$"
- name: jax-asserts
  kind: JAXJob
  command: python with_jax.py asserts
  error: "^AssertionError: 7 columns"
- name: jax-segfaults
  kind: JAXJob
  command: python with_jax.py segfaults
  signal: SIGSEGV
- name: jax-gives-up
  kind: JAXJob
  command: python with_jax.py gives_up
  error: "^the shard has no rows$"
- name: xgboost-raises
  kind: XGBoostJob
  command: python with_xgboost.py raises
  error: "^ValueError: label 11 is not"
- name: xgboost-logs-then-segfaults
  kind: XGBoostJob
  command: python with_xgboost.py logs_then_segfaults
  signal: SIGSEGV
- name: xgboost-alike
  kind: XGBoostJob
  command: python with_xgboost.py alike
  error: "^KeyError: .momentum"
  alike: true
- name: mpi-raises
  kind: BatchJob
  command: mpirun -n 3 --oversubscribe --allow-run-as-root python -m mpi4py with_mpi.py raises
  processes: 3
  error: "^ValueError: label 11 is not"
- name: mpi-segfaults
  kind: BatchJob
  command: mpirun -n 3 --oversubscribe --allow-run-as-root python -m mpi4py with_mpi.py segfaults
  processes: 3
  signal: SIGSEGV
- name: mpi-exits
  kind: BatchJob
  command: mpirun -n 3 --oversubscribe --allow-run-as-root python -m mpi4py with_mpi.py exits
  processes: 3
  exit: 3
- name: mpi-alike
  kind: BatchJob
  command: mpirun -n 3 --oversubscribe --allow-run-as-root python -m mpi4py with_mpi.py alike
  processes: 3
  error: "^KeyError: .momentum"
  alike: true
