// What survives a reload. It goes with the tab, as it may be an applicant's values.

export const recall = (name) => JSON.parse(sessionStorage.getItem(`surefoot:${name}`));

export const remember = (name, value) => sessionStorage.setItem(`surefoot:${name}`, JSON.stringify(value));
