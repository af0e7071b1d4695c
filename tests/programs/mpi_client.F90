! The same few calls through whichever of MPI's three Fortran bindings BINDING names.
program client
#if BINDING == 8
  use mpi_f08
#elif BINDING == 90
  use mpi
#endif
  implicit none
#if BINDING == 77
  include 'mpif.h'
#endif
#if BINDING == 8
  type(MPI_Request) :: requests(2)
#else
  integer :: requests(2)
#endif
  integer :: rank, ranks, error, step
  double precision :: mine(10), theirs(20), total(10)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  mine = rank
  do step = 1, 5
    call MPI_Irecv(theirs, 20, MPI_DOUBLE_PRECISION, mod(rank + ranks - 1, ranks), 7, &
                   MPI_COMM_WORLD, requests(1), error)
    call MPI_Isend(mine, 10, MPI_DOUBLE_PRECISION, mod(rank + 1, ranks), 7, &
                   MPI_COMM_WORLD, requests(2), error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  end do
  call MPI_Allreduce(theirs, total, 10, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  print '(i0, 1x, i0, 1x, f0.1)', rank, ranks, total(1) + theirs(1)
  call MPI_Finalize(error)
end program
