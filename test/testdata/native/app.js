// The tests know the lines on which the functions start.
function load() {
  try {
    process.chdir("script");
  } catch {}
}

function spin() {
  let sum = 0;
  for (const start = process.cpuUsage(); process.cpuUsage(start).user < 150e3; ) {
    for (let i = 0; i < 1e6; i++) sum = (sum + i) | 0;
  }
  return sum;
}

function handler() {
  load();
  if (process.argv[2]) spin();
}

handler();
