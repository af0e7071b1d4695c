! Every rank smooths its grid. Rank 1 also refines it, so the others wait.
module solver
  implicit none
contains
  subroutine smooth(grid)
    real(8), intent(inout) :: grid(:)
    integer :: i, sweep
    do sweep = 1, 400
      do i = 2, size(grid)
        grid(i) = 0.5d0 * (grid(i) + grid(i - 1))
      end do
    end do
  end subroutine

  subroutine refine(grid)
    real(8), intent(inout) :: grid(:)
    integer :: i, sweep
    do sweep = 1, 100
      do i = 2, size(grid)
        grid(i) = sin(grid(i)) + cos(grid(i - 1))
      end do
    end do
  end subroutine
end module

program straggler
  use mpi
  use solver
  implicit none
  real(8) :: grid(10000), total
  integer :: rank, step, error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  grid = 1
  do step = 1, 40
    call smooth(grid)
    if (rank == 1) call refine(grid)
    call MPI_Allreduce(grid(2), total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  end do
  call MPI_Finalize(error)
end program
